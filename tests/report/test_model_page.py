import numpy as np
import pytest

from gpjax_mm.errors import InputError
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.report.model_page import model_page
from tests.report.canvas import changed_share, extent, picture
from tests.report.examples import HOSTILE, egg, stretching_model


def test_a_slider_moves_the_shape_and_its_landmarks_by_its_mode(open_page):
    page = open_page(model_page("egg", stretching_model()), width=1200)
    assert page.locator(".sliders input").first.get_attribute("aria-label") == "Mode 2"
    mean = picture(page)
    tip_before = page.locator(".marker").first.bounding_box()["x"]
    page.get_by_label("Mode 2").fill("-3")
    shrunk = picture(page)
    length, _ = extent(mean)
    assert extent(shrunk)[0] == pytest.approx(0.88 * length, abs=3)
    assert page.locator("output").all_inner_texts() == ["-3.00", "0.00"]
    # The tip is 120 from the origin, on a shape of length 200.
    tip_move = page.locator(".marker").first.bounding_box()["x"] - tip_before
    assert abs(tip_move) == pytest.approx(0.12 * 0.6 * length, abs=2)
    assert shrunk[..., 1].max() > mean[..., 1].max() + 0.3


def test_buttons_and_colourings_work_under_hostile_names(open_page):
    repeatable = "Math.random = () => 0.95"
    page = open_page(model_page(HOSTILE, stretching_model(HOSTILE)), width=360, before=repeatable)
    assert page.inner_text("h1") == page.locator(".marker span").first.text_content() == HOSTILE
    assert page.locator("b, img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    mean = picture(page)
    page.get_by_text("Random sample").click()
    assert extent(picture(page))[1] > 1.05 * extent(mean)[1]
    page.get_by_text("Reset", exact=True).click()
    assert changed_share(picture(page), mean) == 0
    for view in ("Prior sd", "Plain"):
        page.get_by_label(view).check()
        assert changed_share(picture(page), mean) > 0.03


def test_variance_comes_from_a_basis_that_is_not_orthogonal(open_page):
    mesh = egg()
    # Two shifts along one line, by 3 and by 4, are one principal mode of sd 5.
    basis = np.zeros((len(mesh.vertices), 3, 2))
    basis[:, 0] = 3, 4
    page = open_page(model_page("egg", LowRankGP(mesh, mesh.vertices, basis)))
    assert page.locator(".figures .value").all_inner_texts()[:3] == ["2", "1", "5.00"]
    assert page.locator(".sliders span").all_inner_texts() == ["2 64.0%", "1 36.0%"]


def test_a_model_without_modes_shows_its_mean(open_page):
    mesh = egg()
    model = LowRankGP(mesh, mesh.vertices, np.zeros((len(mesh.vertices), 3, 0)))
    assert picture(open_page(model_page("egg", model)))[..., 3].mean() > 0.05


@pytest.mark.parametrize(("subdivisions", "rank", "complete"), [(5, 200, True), (4, 600, False)])
def test_a_big_model_loses_vertices_before_it_loses_modes(subdivisions, rank, complete):
    mesh = egg(subdivisions)
    basis = np.random.default_rng(0).random((len(mesh.vertices), 3, rank), np.float32)
    html = model_page("egg", LowRankGP(mesh, mesh.vertices, basis))
    left_out = rank - html.count('<input type="range"')
    assert len(html) < 10e6 and "reduced for display" in html
    assert (left_out == 0) == complete
    assert (f"The {left_out} smallest modes are left out" in html) != complete


def test_a_model_of_other_values_is_refused():
    mesh = egg()
    count = len(mesh.vertices)
    with pytest.raises(InputError, match=r"grey: .*3D surfaces"):
        model_page("grey", LowRankGP(mesh, np.zeros((count, 1)), np.ones((count, 1, 2))))
