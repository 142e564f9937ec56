import numpy as np
import pytest

from gpjax_mm.kernels import Gaussian, Wendland
from gpjax_mm.models.augmentation import augment, localise
from gpjax_mm.models.regions import fading_weights
from tests.models.shapes import covariance, dense, skewed_model

MODEL = skewed_model(noise_variance=0.2)
POINTS = MODEL.reference.vertices
KERNEL = Gaussian(2.0, 40.0)
END = POINTS[:, 0] > 30
FADING = fading_weights(MODEL.reference, END, 15.0)


@pytest.mark.parametrize(
    ("region", "weights"),
    [(None, np.ones(len(END))), (END, END), (np.flatnonzero(END), END), (FADING, FADING)],
)
def test_augmenting_adds_the_kernels_covariance_in_the_region(region, weights):
    augmented = augment(MODEL, KERNEL, region=region, tolerance=1e-6)
    added = dense(KERNEL, POINTS) * np.outer(weights.repeat(3), weights.repeat(3))
    np.testing.assert_allclose(covariance(augmented), covariance(MODEL) + added, atol=2e-3)
    np.testing.assert_array_equal(augmented.mean, MODEL.mean)
    assert augmented.noise_variance == 0.2


def test_augmenting_coarsely_loses_nothing_learned():
    augmented, shape = augment(MODEL, KERNEL, added_rank=5), MODEL.mesh(np.ones(MODEL.rank))
    assert augmented.rank == MODEL.rank + 5
    np.testing.assert_allclose(augmented.project(shape).vertices, shape.vertices, atol=1e-3)


def test_weights_fade_with_the_distance_from_the_region():
    distances = np.linalg.norm(POINTS[:, None] - POINTS[END], axis=-1).min(axis=1)
    np.testing.assert_allclose(FADING, np.exp(-((distances / 15) ** 2)))


def test_localising_tapers_the_covariance():
    taper = np.kron(Wendland(1.0, 60.0).gram(POINTS), np.ones((3, 3)))
    local = localise(MODEL, 60.0, tolerance=1e-6)
    # At worst, all that is left out falls on the vertex with the least area.
    worst = 1e-6 * MODEL.total_variance() / MODEL.reference.vertex_weights().min()
    np.testing.assert_allclose(covariance(local), covariance(MODEL) * taper, atol=worst)
