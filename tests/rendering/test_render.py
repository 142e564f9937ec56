import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from scipy.special import sph_harm_y
from trimesh.creation import icosphere

from gpjax_mm.photos import Camera, ColourTransform, lamp, render
from gpjax_mm.rendering.light import WHITE_LIGHT, harmonics, irradiance
from gpjax_mm.rendering.render import fragments
from gpjax_mm.workflows.compilation import compiled

SIZE = (40, 56)
TRIANGLES = np.arange(3 * 60).reshape(-1, 3)
CAMERA = Camera(
    Rotation.from_rotvec([0.2, -0.3, 0.1]).as_matrix(),
    np.array([0.1, -0.2, -3.0]),
    np.array(45.0),
    np.array([30.0, 18.0]),
)
seen = jax.jit(lambda vertices: fragments(vertices, TRIANGLES, CAMERA, SIZE))


def soup(seed, largest):
    """Triangles from far smaller than a pixel up to `largest`; those may pass the camera."""
    rng = np.random.default_rng(seed)
    sizes = np.geomspace(0.01, largest, len(TRIANGLES))[:, None, None]
    corners = rng.normal(size=(len(TRIANGLES), 1, 3)) + sizes * rng.normal(size=(60, 3, 3))
    return corners.reshape(-1, 3)


def cast_rays(vertices):
    """Every ray against every triangle, by solving for the point where they meet."""
    row, column = np.indices(SIZE) + 0.5
    x, y = (column - CAMERA.principal[0]) / 45, (CAMERA.principal[1] - row) / 45
    rays = np.stack([x, y, -np.ones(SIZE)], axis=-1)
    eye = (vertices @ CAMERA.rotation.T + CAMERA.translation)[TRIANGLES]
    weights = np.einsum("mcd,hwd->hwmc", np.linalg.inv(eye.transpose(0, 2, 1)), rays)
    depths = np.where((weights >= 0).all(axis=-1), 1 / weights.sum(axis=-1), np.inf)
    return depths.argmin(axis=-1), depths.min(axis=-1), rays


@given(st.integers(0, 10**6), st.sampled_from([0.3, 1.5, 8.0]))
def test_depth_visibility_and_interpolation_agree_with_a_ray_caster(seed, largest):
    vertices = soup(seed, largest)
    triangle, depth, rays = cast_rays(vertices)
    result = jax.device_get(seen(vertices))
    hit = np.isfinite(depth)
    same = np.where(hit, result.corners[..., 0] == 3 * triangle, True)
    same &= np.isfinite(result.depth) == hit
    assert hit.any()
    assert np.count_nonzero(~same) <= 1  # A ray may graze an edge within rounding.
    both = same & hit
    np.testing.assert_allclose(result.depth[both], depth[both], rtol=1e-3, atol=1e-4)
    eye = result.interpolate(vertices) @ CAMERA.rotation.T + CAMERA.translation
    np.testing.assert_allclose(eye[both], rays[both] * depth[both, None], atol=3e-3)


def test_a_point_on_a_pixels_ray_is_projected_to_that_pixel():
    points = (2.5 * cast_rays(soup(0, 0.3))[2] - CAMERA.translation) @ CAMERA.rotation
    pixels, origin = np.indices(SIZE)[::-1].transpose(1, 2, 0) + 0.5, np.array([7.0, -3.0])
    project = jax.jit(Camera.project)
    np.testing.assert_allclose(project(CAMERA, points), pixels, atol=1e-3)
    cropped = project(CAMERA.cropped(origin, 2.0), points)
    np.testing.assert_allclose(cropped, (pixels - origin) / 2, atol=1e-3)


def test_a_batch_is_drawn_like_its_members():
    batch = np.stack([soup(0, 0.3), soup(1, 8.0)])
    for vertices, depth in zip(batch, jax.vmap(seen)(batch).depth, strict=True):
        np.testing.assert_allclose(depth, seen(vertices).depth, rtol=1e-4)


def test_gradients_agree_with_finite_differences_and_a_sphere_has_no_cracks():
    sphere, rng = icosphere(2), np.random.default_rng(0)
    weights = rng.normal(size=(*SIZE, 3))

    def draw(inputs):
        vertices, albedo, camera, light, transform = inputs
        rendering = render(vertices, np.array(sphere.faces), albedo, camera, light, SIZE, transform)
        return jnp.sum(weights * rendering.image), rendering

    with jax.enable_x64(True):
        albedo, light = rng.random(sphere.vertices.shape), rng.normal(size=(9, 3))
        inputs = np.array(sphere.vertices), albedo, CAMERA, light, ColourTransform(0.9, 0.7, 0.1)
        leaves, tree = jax.tree.flatten(jax.tree.map(np.array, inputs))
        evaluate = compiled(jax.value_and_grad(lambda x: draw(tree.unflatten(x)), has_aux=True))
        (_, rendering), gradients = jax.device_get(evaluate(leaves))
        for index, gradient in enumerate(gradients):
            step = 1e-7 * rng.normal(size=gradient.shape)
            ahead, behind = (
                float(
                    evaluate(
                        [*leaves[:index], np.asarray(leaves[index] + move), *leaves[index + 1 :]]
                    )[0][0]
                )
                for move in (step, -step)
            )
            assert (ahead - behind) / 2 == pytest.approx(np.sum(gradient * step), rel=1e-5)
    assert rendering.mask.sum() > 600
    assert np.array_equal(rendering.mask, np.isfinite(rendering.fragments.depth))


def test_the_harmonics_have_scipys_order_and_no_condon_shortley_sign():
    """Lambert's law holds in any order and with any signs, but stored lights do not."""
    x, y, z = (normals := np.array(icosphere(1).vertices)).T
    expected = []
    for degree, lambert in enumerate([np.pi, 2 * np.pi / 3, np.pi / 4]):
        for order in range(-degree, degree + 1):
            value = sph_harm_y(degree, abs(order), np.arccos(z), np.arctan2(y, x))
            value *= lambert * (-1) ** order * (np.sqrt(2) if order else 1)
            expected.append(value.imag if order < 0 else value.real)
    np.testing.assert_allclose(jax.jit(harmonics)(normals).T, expected, atol=1e-5)


def test_harmonic_light_follows_lamberts_law():
    normals = np.array(icosphere(2).vertices)
    direction = np.array([0.48, 0.6, 0.64])
    lit = jax.jit(lambda light: irradiance(normals, light))
    np.testing.assert_allclose(lit(WHITE_LIGHT), 1, atol=1e-6)
    # The clamped cosine's expansion in Legendre polynomials, up to the second.
    cosine = normals @ direction
    expected = 1 / 4 + cosine / 2 + 5 / 32 * (3 * cosine**2 - 1)
    np.testing.assert_allclose(lit(jax.jit(lamp)(direction, 1.0, 0.0))[:, 0], expected, atol=1e-5)
