"""The pure fit: vmap, batches and devices."""

import subprocess
import sys

import jax
import jax.random as jr
import numpy as np
import pytest

import gpjax_mm as mm

KEY = jr.key(0)


def scan(seed):
    return mm.example_bone(seed, subdivisions=3 + seed % 3, posed=True, mirrored=seed % 2 == 1)[0]


@pytest.fixture(scope="module")
def template(bone_model):
    return mm.prepare_model(bone_model)


def test_a_whole_fit_vmaps_and_new_targets_compile_nothing(bone_model, template, compilations):
    fit_all = jax.jit(jax.vmap(lambda *a: mm.fit(*a, mirror=True, samples=8), (None, 0, 0)))
    keys = jr.split(KEY, 2)
    fit_all(template, mm.stack([scan(1), scan(2)]), keys)
    compilations.clear()
    targets = [scan(3), scan(4)]
    fits = fit_all(template, mm.stack(targets), keys)
    assert not compilations
    assert fits.mirrored.tolist() == [True, False]
    assert fits.draws["shape"].shape == (2, 4, 2, bone_model.rank)
    for row, target in enumerate(targets):
        draw = {name: block[row, 0, -1] for name, block in fits.draws.items()}
        vertices = mm.posed_vertices(bone_model, draw, mirrored=fits.mirrored[row])
        assert mm.locate(target, vertices).distances.mean() < 0.5


def test_terms_can_be_built_inside_jit_from_a_model_that_is_closed_over(bone_model):
    target, params = scan(2), {"shape": np.zeros(bone_model.rank)}
    density = jax.jit(lambda params: mm.surface(bone_model, target)(params))
    expected = jax.jit(lambda term: term(params))(mm.surface(bone_model, target))
    np.testing.assert_allclose(density(params), expected, rtol=1e-4)


def test_a_result_does_not_depend_on_its_place_in_a_batch(template, compilations):
    def fits(seeds):
        return list(mm.fit_many(template, map(scan, seeds), KEY, mirror=True, samples=0))

    forth = fits([1, 2, 3, 4])
    compilations.clear()
    back = fits([5, 4, 3, 2, 1])[:0:-1]
    assert not compilations
    for one, other in zip(forth, back, strict=True):
        jax.tree.map(np.testing.assert_array_equal, one, other)


def test_a_batch_reads_its_targets_only_as_it_needs_them(template):
    seeds = iter(range(1, 10_000))
    fits = mm.fit_many(template, map(scan, seeds), KEY, mirror=True, samples=0)
    assert next(fits).mirrored
    fits.close()
    assert next(seeds) < 300


def test_chunks_are_sharded_over_devices():
    script = """
import jax
jax.config.update("jax_num_cpu_devices", 2)
import gpjax_mm as mm
mm.enable_compilation_cache()
model = mm.generic_model(mm.example_bone(subdivisions=2)[0], rank=20)
sides = [False, True, True, False, True]
scans = [mm.example_bone(i, posed=True, mirrored=side)[0] for i, side in enumerate(sides)]
fits = list(mm.fit_many(model, scans, jax.random.key(0), mirror=True, samples=0, chunk=2))
assert [bool(fit.mirrored) for fit in fits] == sides
for fit, scan in zip(fits, scans):
    vertices = mm.posed_vertices(model, fit.params, mirrored=fit.mirrored)
    assert mm.locate(scan, vertices).distances.mean() < 1.5
"""
    subprocess.run([sys.executable, "-c", script], check=True)
