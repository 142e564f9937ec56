import jax
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.kernels import Gaussian
from gpjax_mm.models.approximation import low_rank_model
from gpjax_mm.models.pca import pca_model, pca_of_values
from gpjax_mm.models.procrustes import align, generalised_procrustes
from tests.models.shapes import ROTATION, blob, covariance

MESH = blob(3)
SHAPES = low_rank_model(MESH, Gaussian(3.0, 50.0)).sample(jax.random.key(0), 6)
MESHES = [MESH.with_vertices(shape) for shape in SHAPES]
NAMES = [f"bone{index}.ply" for index in range(6)]
SHUFFLE = np.random.default_rng(0).permutation(len(MESH.vertices))


def scattered(meshes):
    """All but the first in a pose of their own."""
    rotations = Rotation.random(len(meshes), random_state=1).as_matrix()
    poses = zip(meshes[1:], rotations, strict=False)
    return [meshes[0], *(m.with_vertices(m.vertices @ r + 500 * r[0]) for m, r in poses)]


def test_the_model_has_the_examples_mean_and_covariance():
    model = pca_model(MESHES, align=False, rank=50)
    assert model.rank == 5
    np.testing.assert_allclose(model.mean, SHAPES.mean(axis=0))
    np.testing.assert_allclose(covariance(model), np.cov(SHAPES.reshape(6, -1).T), atol=1e-4)


def test_the_examples_poses_do_not_matter():
    model, expected = pca_model(scattered(MESHES)), pca_model(MESHES)
    np.testing.assert_allclose(model.mean, expected.mean, atol=1e-6)
    np.testing.assert_allclose(model.basis, expected.basis, atol=1e-4)


def test_after_procrustes_no_rigid_motion_brings_a_shape_closer_to_the_mean():
    weights = MESH.vertex_weights()
    shapes = np.stack([mesh.vertices for mesh in scattered(MESHES)])
    aligned = generalised_procrustes(shapes, weights)
    aligned -= weights @ aligned.mean(axis=0)
    for shape in aligned:
        rotation, _ = Rotation.align_vectors(aligned.mean(axis=0), shape, weights)
        assert rotation.magnitude() < 1e-7
        np.testing.assert_allclose(weights @ shape, 0, atol=1e-9)


def test_procrustes_never_reflects():
    weights = MESH.vertex_weights()
    target = MESH.vertices - MESH.centre()
    rotation, _ = Rotation.align_vectors(target, -target, weights)
    np.testing.assert_allclose(align(-target, target, weights), rotation.apply(-target), atol=1e-6)


def test_scale_removes_size_and_mirror_removes_side():
    changed = [*MESHES[:4], MESH.with_vertices(SHAPES[4] / 1000), MESH.with_vertices(-SHAPES[5])]
    model = pca_model(changed, scale=True, mirror=True)
    np.testing.assert_allclose(model.basis, pca_model(MESHES, scale=True).basis, atol=1e-4)


def test_landmarks_on_the_first_mesh_are_carried_to_the_mean():
    corners = MESH.triangles[[5, 300]]
    clicked = Landmarks(["a", "b"], SHAPES[0][corners].mean(axis=1))
    model = pca_model(scattered(MESHES), landmarks=clicked)
    expected = model.reference.vertices[corners].mean(axis=1)
    np.testing.assert_allclose(model.landmarks.points, expected, atol=1e-3)


def test_probabilistic_pca_of_colours_is_tipping_and_bishops():
    cloud = Mesh(MESH.vertices[:10], np.empty((0, 3)))
    colours = np.random.default_rng(0).random((40, 10, 3))
    model = pca_of_values(cloud, colours, rank=4, probabilistic=True)
    variances, axes = np.linalg.eigh(np.cov(colours.reshape(40, -1).T))
    noise = variances[:-4].mean()
    assert model.noise_variance == pytest.approx(noise)
    expected = axes[:, -4:] * (variances[-4:] - noise) @ axes[:, -4:].T
    np.testing.assert_allclose(covariance(model), expected, atol=1e-6)


def test_reordered_triangles_and_a_repeated_example_are_accepted():
    reordered = Mesh(SHAPES[1], np.roll(MESH.triangles[::-1], 1, axis=1))
    assert pca_model([MESHES[0], reordered, MESHES[2], MESHES[0]]).rank == 2


def two_swapped(shape):
    order, ends = np.arange(len(shape)), [shape[:, 1].argmin(), shape[:, 1].argmax()]
    order[ends] = ends[::-1]
    return shape[order]


@pytest.mark.parametrize("position", [0, 3])
@pytest.mark.parametrize(
    ("culprit", "message"),
    [
        (blob(2), "162.*--register"),
        (Mesh(SHAPES[3], MESH.triangles[1:]), "other triangles.*--register"),
        (Mesh(SHAPES[3][SHUFFLE], np.argsort(SHUFFLE)[MESH.triangles]), "other triangles"),
        (MESH.with_vertices(SHAPES[3][SHUFFLE]), "another order.*--register"),
        (MESH.with_vertices(two_swapped(SHAPES[3])), "another order"),
        (MESH.with_vertices(SHAPES[3] * [-1, 1, 1]), "mirror image"),
        (MESH.with_vertices(SHAPES[3] / 1000), "one unit"),
        (MESH.with_vertices(SHAPES[3] * np.nan), "not finite"),
    ],
)
def test_a_mesh_out_of_correspondence_is_refused_by_name(culprit, message, position):
    meshes = [*MESHES[:position], culprit, *MESHES[position + 1 :]]
    with pytest.raises(InputError, match=message) as refusal:
        pca_model(meshes, names=NAMES)
    assert NAMES[position] in str(refusal.value)


def test_triangle_soups_in_another_order_are_refused():
    soup = np.arange(MESH.triangles.size).reshape(-1, 3)
    shuffled = np.random.default_rng(0).permutation(MESH.triangles)
    meshes = [Mesh(SHAPES[0][order.ravel()], soup) for order in (MESH.triangles, shuffled)]
    with pytest.raises(InputError, match="STL"):
        pca_model(meshes)


def test_examples_without_variation_are_refused():
    turned = MESH.with_vertices(np.float32(MESH.vertices @ ROTATION + 100))
    with pytest.raises(InputError, match=r"bone0\.ply.*identical"):
        pca_model([MESH, turned], names=NAMES[:2])
    with pytest.raises(InputError, match="two or more"):
        pca_model([MESH])
    with pytest.raises(InputError, match="identical"):
        pca_of_values(MESH, np.full((3, len(MESH.vertices), 3), 0.1))


def test_real_expressions_are_not_mistaken_for_permutations(shared):
    face = np.load(shared / "data/ict_face/ict_face.npz")
    mean = Mesh(face["mean"], face["triangles"])
    meshes = [mean.with_vertices(mean.vertices + mode) for mode in face["expression_modes"]]
    assert pca_model([mean, *meshes], rank=10).rank == 10
