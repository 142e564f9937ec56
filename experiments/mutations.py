"""Break the mathematics on purpose, and see that a test fails each time.

    python experiments/mutations.py [WORD...]

Each mutation is made in a temporary copy of the package, where its one test must then fail by an
assertion. Words pick the mutations whose file contains one of them. The exit status is 1 if any
survives, ends in another error, or no longer matches the code.
"""

# The table keeps each test and each mutation on one line.
# ruff: noqa: E501

import contextlib
import io
import multiprocessing
import os
import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CHAIN = "inference/test_proposals::a_chain_reaches_the_closed_form_only_with_its_log_ratio"

# Each test, less its `test_` and `.py`, with what it must notice: (module, old text, new text).
MUTATIONS = {
    f"{CHAIN}[icp with a wrong metric]": [
        ("inference/proposals/icp", "momentum**2 - end_momentum**2", "end_momentum**2 - momentum**2"),
    ],
    "inference/test_proposals::icp_is_always_accepted_on_its_own_normal": [
        ("inference/proposals/icp", "gradient(position) + position", "gradient(position)"),
    ],
    "inference/test_proposals::the_closest_point_log_ratio_is_that_of_its_two_normals": [
        ("inference/proposals/closest_point", "step / (1 + jnp.sqrt(1 - step**2))", "step"),
    ],
    f"{CHAIN}[closest point]": [
        ("inference/proposals/closest_point", "sum(log_determinants + 0.5", "sum(0.5"),
    ],
    f"{CHAIN}[langevin]": [
        ("inference/proposals/langevin", "step / 2 * gradient(new)", "step / 2 * gradient(old)"),
    ],
    f"{CHAIN}[crank-nicolson]": [
        ("inference/proposals/crank_nicolson", "jnp.sqrt(1 - step**2) * old", "(1 - step**2) * old"),
        ("inference/metropolis", "log_density + log_ratio", "log_density - log_ratio"),
        ("inference/metropolis", "jnp.minimum(log_accept, 0)", "jnp.minimum(2 * log_accept, 0)"),
    ],
    f"{CHAIN}[data-driven]": [
        ("inference/proposals/data_driven", "self._log_prob(old) - self", "-self"),
    ],
    f"{CHAIN}[filter]": [
        ("inference/proposals/filtering", "earlier - gain]", "-gain]"),
        ("inference/proposals/filtering", "(gain + log_ratio, 0)", "(gain, 0)"),
    ],
    f"{CHAIN}[mixture of the prior's moves]": [
        ("inference/proposals/crank_nicolson", "0.5 * jnp.sum((new", "jnp.sum((new"),
    ],
    f"{CHAIN}[sequence of a drift, a scaling and a walk]": [
        ("inference/proposals/norm_scaling", "block.size * log_factor", "log_factor"),
        ("inference/proposals/combinators", "path.log_ratio + step.log_ratio", "step.log_ratio"),
    ],
    "inference/test_proposals::a_sequence_is_exact_where_a_fixed_order_is_not": [
        ("inference/proposals/combinators", "forward, forward[::-1]", "forward, forward"),
    ],
    "inference/test_proposals::combinators_keep_their_weights_and_their_members_log_ratios": [
        ("inference/proposals/combinators", "p=self.weights / self.weights.sum()", "p=None"),
        ("inference/proposals/combinators", "| move.params)", "| move.params, log_ratio=0.0)"),
    ],
    "inference/test_proposals::the_rotation_walk_is_exact_at_any_angle_only_with_its_jacobian[5.0]": [
        ("inference/proposals/rotation", "log_ratio = 2 * jnp.log", "log_ratio = jnp.log"),
    ],
    "inference/test_proposals::warm_up_tunes_each_block_and_keeps_its_scales_mixed": [
        ("inference/metropolis", "used & warming & (targets > 0)", "used & (targets > 0)"),
    ],
    "inference/test_tempering::every_rung_samples_its_tempered_posterior_with_a_proposal_of_its_own": [
        ("inference/tempering", "-jnp.diff(weights) * jnp", "jnp.diff(weights) * jnp"),
        ("inference/tempering", "prior + weight * found", "weight * (prior + found)"),
    ],
    "inference/test_composition::shares_are_named_and_add_up": [
        ("inference/composition", "t if t.is_prior else Weighted", "Weighted"),
    ],
    "inference/test_composition::the_inferred_noise_has_the_posterior_that_quadrature_gives": [
        ("inference/noise", " - jnp.log(self.scale * math.sqrt(2 * math.pi))", ""),
    ],
    "inference/test_noise::the_precision_is_the_slope_over_the_residual[StudentT]": [
        ("inference/noise", "(self.degrees + 1) /", "self.degrees /"),
    ],
    "inference/test_noise::the_densities_are_the_textbook_ones": [
        ("inference/noise", "(self.span * self.scale)", "self.span"),
        ("inference/noise", "residuals / self.scale / self.reach", "residuals / self.reach"),
    ],
    "inference/test_gauss_newton::a_linear_gaussian_posterior_is_found_exactly": [
        ("inference/laplace", "+ jnp.log(jnp.diag(self.factor))", "- jnp.log(jnp.diag(self.factor))"),
        ("inference/laplace", 'identity, trans="T", lower', "identity, lower"),
        ("inference/residuals", "-residuals.values[:, None]", "residuals.values[:, None]"),
    ],
    "inference/test_gauss_newton::damping_rescues_steps_that_overshoot": [
        ("inference/gauss_newton", "cholesky(precision, damping)", "cholesky(precision)"),
    ],
    "inference/test_numpyro_terms::constrained_sites_carry_their_jacobians_even_where_one_bounds_another": [
        ("inference/numpyro_terms", "x + log_jacobians", "x - log_jacobians"),
    ],
    "inference/test_diagnostics::both_agree_with_arviz": [
        ("inference/diagnostics", "np.fmax(location, spread)", "location"),
        ("inference/diagnostics", "time = 2 * np.sum", "time = np.sum"),
    ],
    "test_rotations::rotations_agree_with_scipy": [
        ("rotations", "+ sine * cross", "- sine * cross"),
    ],
    "likelihoods/test_landmarks_and_pose::the_rotation_prior_gives_the_angles_of_uniform_rotations": [
        ("likelihoods/pose", "/ half) / half**2", "/ half) / half**2 / 2"),
    ],
    "likelihoods/test_landmarks_and_pose::the_landmark_posterior_is_gp_regression": [
        ("likelihoods/landmarks", "axes.transpose(0, 2, 1) /", "axes /"),
    ],
    "likelihoods/test_surface::the_term_measures_both_ways_between_the_full_meshes[False]": [
        ("likelihoods/surface", "self.observations / 2", "self.observations"),
    ],
    "likelihoods/test_surface::the_written_jacobian_is_the_automatic_one": [
        ("likelihoods/matched_surface", "self.handedness).T", "self.handedness)"),
    ],
    "models/test_low_rank::conditioning_matches_dense_regression": [
        ("models/regression", "1 / np.sqrt(1 + gains**2)", "1 / (1 + gains**2)"),
    ],
    "models/test_low_rank::the_log_density_is_scipys": [
        ("models/density", "+ np.log1p(gains).sum()", "- np.log1p(gains).sum()"),
    ],
    "models/test_learning::the_marginal_likelihood_is_scipys": [
        ("models/learning", "2 * jnp.log(jnp.diagonal(factor))", "jnp.log(jnp.diagonal(factor))"),
    ],
    "models/test_approximation::modes_found_on_a_sample_are_orthogonal_ordered_and_nearly_optimal": [
        ("models/factorisation", "-self.extension @ overlap", "self.extension @ overlap"),
        ("models/modes", "basis[rows] * np.sqrt(weights[rows])", "basis[rows] * weights[rows]"),
    ],
    "models/test_pca::the_model_has_the_examples_mean_and_covariance": [
        ("models/pca", "np.sqrt(count - 1)", "np.sqrt(count)"),
    ],
    "models/test_pca::procrustes_never_reflects": [
        ("models/procrustes", "*= np.linalg.det(left @ right)[..., None]", "*= 1"),
    ],
    "kernels/test_kernels::closed_forms": [
        ("kernels/stationary", "(-1 / lengthscale**2)", "(-0.5 / lengthscale**2)"),
    ],
    "kernels/test_kernels::the_mirror_kernel_is_the_thesis_face_symmetric_kernel": [
        ("kernels/directional", "second, reflection / 2", "second, identity / 2"),
    ],
    "geometry/test_mesh::area_and_centre_agree_with_trimesh_and_ignore_unused_vertices": [
        ("geometry/mesh", "thirds.repeat(3)", "np.tile(thirds, 3)"),
    ],
    "io/test_frames::declared_systems_convert_points_and_covariances": [
        ("io/frames", "landmarks.covariances * np.outer(signs, signs)", "landmarks.covariances"),
    ],
    "io/test_volumes::itk_reads_our_warps_and_we_read_its": [
        ("io/volumes", "np.array([-1, -1, 1], np.float32)", "np.ones(3, np.float32)"),
    ],
    "rendering/test_render::depth_visibility_and_interpolation_agree_with_a_ray_caster": [
        ("rendering/camera", "-down * eye[..., 1]", "down * eye[..., 1]"),
    ],
    "rendering/test_render::a_point_on_a_pixels_ray_is_projected_to_that_pixel": [
        ("rendering/camera", "jnp.array([-1, 1])", "jnp.array([-1, -1])"),
        ("rendering/camera", "(self.principal - origin) / step", "self.principal / step - origin"),
    ],
    "rendering/test_render::harmonic_light_follows_lamberts_law": [
        ("rendering/light", "3 * z * z - 1", "3 * z * z + 1"),
    ],
    "rendering/test_render::the_harmonics_have_scipys_order_and_no_condon_shortley_sign": [
        ("rendering/light", "jnp.ones_like(x), y, z, x,", "jnp.ones_like(x), -y, z, -x,"),
    ],
    "geometry/test_volume::the_jacobian_and_the_inverse_of_an_affine_warp_are_exact": [
        ("geometry/warp", "- b * (d * i - f * g)", "+ b * (d * i - f * g)"),
        ("geometry/warp", "/ np.linalg.det(axes)", "/ abs(np.linalg.det(axes))"),
    ],
    "likelihoods/test_volume::the_cost_of_folding_follows_the_jacobian": [
        ("likelihoods/volume/folding", "values[behind]) / 2", "values[behind])"),
    ],
}  # fmt: skip


class Failures(list):
    """A pytest plugin that keeps the type of each exception."""

    def pytest_exception_interact(self, call):
        error = call.excinfo.value
        self.extend(map(type, getattr(error, "exceptions", [error])))  # Hypothesis groups them.


def outcome(copy, tests):
    """Run in a fresh process, which has not imported the package yet."""
    os.chdir(copy)
    sys.path.insert(0, str(copy))
    nodes = []
    for test in tests:
        file, name = test.split("::")
        nodes.append(f"tests/{file}.py::test_{name}")
    failures = Failures()
    with contextlib.redirect_stdout(io.StringIO()) as log:
        status = pytest.main(["-n0", "-x", "-q", "--tb=line", *nodes], plugins=[failures])
    if status == pytest.ExitCode.OK:
        assert Path(sys.modules["gpjax_mm"].__file__).is_relative_to(copy)
        return "survived", ""
    is_assertion = {*failures} <= {AssertionError, pytest.fail.Exception}
    if status == pytest.ExitCode.TESTS_FAILED and failures and is_assertion:
        return "killed", log.getvalue()
    return "error", log.getvalue()


def mutated(run, copy, test, module, old, new):
    path = copy / "gpjax_mm" / f"{module}.py"
    source = path.read_text("utf-8") if path.exists() else ""
    if source.count(old) != 1:
        return "stale", f"The old text occurs {source.count(old)} times."
    path.write_text(source.replace(old, new), "utf-8")
    try:
        return run([test])
    finally:
        path.write_text(source, "utf-8")


def main(words):
    chosen = [
        (test, *mutation)
        for test, mutations in MUTATIONS.items()
        for mutation in mutations
        if any(word in mutation[0] for word in words or [""])
    ]
    if not chosen:
        sys.exit(f"No mutation's file contains any of {words}.")
    context = multiprocessing.get_context("forkserver")  # The libraries are imported only once.
    context.set_forkserver_preload(["equinox", "numpyro", "pytest", "scipy.stats", "trimesh"])
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder).resolve()
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(copy / "compiled"))
        for name in ("gpjax_mm", "tests"):
            shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", copy)

        def run(tests):
            with ProcessPoolExecutor(1, context) as pool:
                return pool.submit(outcome, copy, tests).result()

        verdict, log = run(list(dict.fromkeys(test for test, *_ in chosen)))
        if verdict != "survived":
            sys.exit(f"The tests must pass before any mutation:\n{log}")
        for test, module, old, new in chosen:
            verdict, log = mutated(run, copy, test, module, old, new)
            counts[verdict] += 1
            print(f"{verdict:<8}  {module}: {old} -> {new}", flush=True)
            if verdict in ("error", "stale"):
                print(log)
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.items()))
    return int(counts["killed"] < len(chosen))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
