import json
import math

import numpy as np
import pytest

from gpjax_mm.io.render_parameters import read_render_parameters

UNTURNED = {"pitch": 0, "yaw": 0, "roll": 0, "translation": [0, 0, 0]}
LENS = {"focalLength": 50, "sensorSize": [40, 20], "near": 10, "far": 1e6, "orthographic": False}
LIGHT = [[index] * 3 for index in range(9)]
VERSION_4 = {
    "version": "V4.0",
    "pose": UNTURNED | {"scaling": 2, "translation": [0, 0, -1000]},
    "view": UNTURNED,
    "camera": LENS | {"principalPoint": [0.1, 0.2]},
    "imageSize": {"width": 200, "height": 100},
    "momo": {"shape": [1], "color": [2]},
    "environmentMap": {"coefficients": LIGHT},
    "colorTransform": {"gain": [1, 1, 1], "colorContrast": 0.5, "offset": [0, 0, 0]},
}


@pytest.fixture
def read(saved):
    return lambda scene: read_render_parameters(saved("a.rps", json.dumps(scene)))


def test_a_point_lands_right_of_and_above_the_principal_point(read):
    pixels = read(VERSION_4).to_pixels(np.array([[0.0, 0, 0], [10, 10, 0]]))
    np.testing.assert_allclose(pixels, [[110, 40], [115, 35]])


def test_pitch_comes_before_yaw_and_the_view_undoes_an_equal_pose(read):
    turned = UNTURNED | {"pitch": math.pi / 2, "yaw": math.pi / 2}
    scene, up = read(VERSION_4 | {"pose": turned, "view": turned}), np.array([0.0, 1, 0])
    np.testing.assert_allclose(scene.to_world(up), [1, 0, 0], atol=1e-12)
    np.testing.assert_allclose(scene.to_eye(up), up, atol=1e-12)


def test_version_1_is_brought_to_the_terms_of_version_4(read):
    old = {
        "pose": VERSION_4["pose"],
        "camera": LENS | UNTURNED | {"principlePoint": [10, 10]},
        "image": [100, 200],
        "morphableModel": {"shapeCoefficients": [1], "colorCoefficients": [2]},
        "sphericalHarmonicsLight": [LIGHT[index] for index in (0, 3, 1, 2, 6, 5, 7, 4, 8)],
        "color": {"gain": [1, 1, 1], "gamma": 0.5, "offset": [0, 0, 0]},
    }
    assert vars(read(old)) == vars(read(VERSION_4)) | {"version": "V1"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": "V5.0"}, "'V5.0' is not supported"),
        ({"view": {}}, "lacks 'pitch'"),
        ({"view": UNTURNED | {"translation": [1, 2]}}, "not a list of 3"),
        ({"view": UNTURNED | {"yaw": math.nan}}, "NaN"),
    ],
)
def test_a_bad_scene_is_refused_with_its_cause(read, refused, tmp_path, change, cause):
    with refused(tmp_path / "a.rps", cause):
        read(VERSION_4 | change)
