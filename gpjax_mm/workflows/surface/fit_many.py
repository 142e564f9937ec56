"""Any number of targets through one compiled fit, with bounded memory."""

import functools
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence

import jax
import numpy as np
from jax.sharding import Mesh as DeviceMesh
from jax.sharding import NamedSharding, PartitionSpec
from jaxtyping import PRNGKeyArray

from gpjax_mm.geometry.closest_point import Surface, stack
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.parallel import cores, single_threaded_blas, thread_pool
from gpjax_mm.workflows.surface.fit import Fit, fit
from gpjax_mm.workflows.surface.template import Template, as_template

_ACCELERATOR_CHUNK = 32
_SPLIT, _SHARED = PartitionSpec("targets"), PartitionSpec()


def fit_many(
    model: LowRankGP | Template,
    targets: Iterable[Mesh | Surface],
    key: PRNGKeyArray,
    *,
    mirror: bool = False,
    samples: int = 1000,
    chunk: int | None = None,
    devices: Sequence[jax.Device] | None = None,  # pyright: ignore[reportInvalidTypeForm]
) -> Iterator[Fit]:
    """Yield `fit(model, target, key)` for each target in order, as NumPy arrays.

    Targets are read only as they are needed, so they may come from a generator. Each device takes
    `chunk` of them at a time: by default one on a CPU, whose cores each run their own fit.
    Every target gets the same key, so that its result does not depend on its place.
    """
    devices = list(devices or jax.local_devices())
    if chunk is None:
        chunk = 1 if devices[0].platform == "cpu" else _ACCELERATOR_CHUNK
    if chunk < 1:
        raise ValueError(f"`chunk` must be at least 1, got {chunk}.")
    mesh, size = DeviceMesh(devices, ("targets",)), chunk * len(devices)
    template, key = jax.device_put((as_template(model), key), NamedSharding(mesh, _SHARED))
    program = compiled(_sharded_fit(mesh, mirror, samples))

    @single_threaded_blas()
    def run(group: list[Mesh | Surface]) -> list[Fit]:
        stacked = stack(group + group[-1:] * (size - len(group)))
        stacked = jax.device_put(stacked, NamedSharding(mesh, _SPLIT))
        fits = jax.device_get(program(template, stacked, key))
        return [
            jax.tree.map(lambda x, row=row: np.array(x[row]), fits) for row in range(len(group))
        ]

    remaining = iter(targets)
    groups = iter(lambda: list(itertools.islice(remaining, size)), [])
    threads = max(2, cores() // len(devices)) if devices[0].platform == "cpu" else 2
    with thread_pool(threads) as pool:
        running = deque(pool.submit(run, group) for group in itertools.islice(groups, threads))
        while running:
            running.extend(pool.submit(run, group) for group in itertools.islice(groups, 1))
            yield from running.popleft().result()


@functools.cache
def _sharded_fit(mesh: DeviceMesh, mirror: bool, samples: int) -> Callable:
    def fit_chunk(template: Template, targets: Surface, key: PRNGKeyArray) -> Fit:
        def fit_one(target: Surface) -> Fit:
            return fit(template, target, key, mirror=mirror, samples=samples)

        if len(targets.centre) > 1:
            return jax.vmap(fit_one)(targets)
        # Without the batch axis XLA keeps its quicker matrix-vector kernels.
        return jax.tree.map(lambda x: x[None], fit_one(jax.tree.map(lambda x: x[0], targets)))

    specs = (_SHARED, _SPLIT, _SHARED)
    return jax.shard_map(fit_chunk, mesh=mesh, in_specs=specs, out_specs=_SPLIT, check_vma=False)
