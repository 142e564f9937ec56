import numpy as np
import pytest

from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.report.fit_page import fit_page
from gpjax_mm.workflows.results import Draws
from tests.report.canvas import changed_share, extent, picture
from tests.report.examples import HOSTILE, chain_draws, egg, landmarks_on, summary, surface_fit


@pytest.fixture
def page(open_page):
    return open_page(fit_page("egg", surface_fit()))


def test_a_good_fit_opens_with_its_verdict_figures_and_a_filled_canvas(page):
    assert "looks sound" in page.inner_text("#verdict")
    assert "0.000312" in page.inner_text("#figures")
    assert page.locator("#landmarks tbody td:last-child").all_inner_texts() == ["3.00"] * 3
    assert page.locator("text.limit").all_text_contents() == ["limit 1.05", "limit 200"]
    image = picture(page)
    width, height = extent(image)
    assert 0.8 * image.shape[1] < width < 0.95 * image.shape[1] and height < width / 3


def test_each_view_shows_its_own_values(page):
    def brighter_on_the_left(image):
        row = image[len(image) // 2, :, 1]
        return row[len(row) // 5] > row[-len(row) // 5]

    images, tops = {}, {}
    for view in ("Distance", "Uncertainty", "Target", "Overlay"):
        page.get_by_label(view, exact=True).check()
        images[view] = picture(page)
        tops[view] = page.locator(".ticks span:last-child").all_inner_texts()
    assert list(tops.values()) == [["≥ 1.0"], ["≥ 10"], ["≥ 0.04"], []]
    assert brighter_on_the_left(images["Distance"]) != brighter_on_the_left(images["Uncertainty"])
    assert changed_share(images["Distance"][..., 3:], images["Target"][..., 3:]) > 0.01
    red, _, blue, _ = images["Overlay"].T
    assert np.mean(red > blue + 0.1) > 0.02 and np.mean(blue > red + 0.1) > 0.02


def test_the_colour_bar_brightens_evenly(page):
    colours = picture(page, ".colour-bar canvas")[0, ::15, :3]
    steps = np.diff(np.cbrt(colours**2.2 @ [0.2126, 0.7152, 0.0722]))
    assert steps.min() > 0.7 * steps.max()


def test_mouse_and_keyboard_move_the_view(page):
    canvas = page.locator(".stage canvas")
    start = picture(page)
    width, height = extent(start)

    def moved_then_reset():
        image = picture(page)
        page.get_by_text("Reset view").click()
        assert changed_share(picture(page), start) == 0
        return extent(image)

    canvas.drag_to(canvas, source_position={"x": 50, "y": 50}, target_position={"x": 200, "y": 50})
    assert moved_then_reset()[0] < 0.6 * width
    canvas.hover()
    page.mouse.wheel(0, 300)
    assert moved_then_reset()[0] < 0.7 * width
    canvas.press("+")
    assert moved_then_reset()[1] == pytest.approx(1.25 * height, abs=3)
    for _ in range(4):
        canvas.press("ArrowLeft")
    assert moved_then_reset()[0] < 0.9 * width


def test_on_a_phone_the_page_fits_and_fingers_turn_and_zoom(open_page):
    page = open_page(fit_page("a_long_name" * 10, surface_fit()), width=360)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    canvas = page.locator(".stage canvas")
    canvas.scroll_into_view_if_needed()
    top = canvas.bounding_box()["y"]
    devtools = page.context.new_cdp_session(page)

    def swipe(starts, ends):
        for kind, heights in (("touchStart", starts), ("touchMove", ends), ("touchEnd", [])):
            fingers = [{"x": 180, "y": top + y, "id": i} for i, y in enumerate(heights)]
            devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        return extent(picture(page))

    width, height = extent(picture(page))
    assert height > 3 * width
    assert swipe([130, 330], [180, 280])[1] == pytest.approx(height / 2, rel=0.05)
    assert swipe([100], [250])[1] < height / 3


def test_landmarks_lie_on_the_surface_fade_behind_it_and_switch_off(page):
    columns = np.flatnonzero(picture(page)[..., 3].any(axis=0))
    left = page.locator(".stage canvas").bounding_box()["x"]
    tip = page.locator(".marker").first.bounding_box()["x"] - left
    assert np.abs(columns[[0, -1]] - tip).min() < 3
    assert page.locator(".marker.behind").all_text_contents() in (["front"], ["back"])
    assert page.locator(".marker span:visible").count() == 2
    page.get_by_label("Landmarks").uncheck()
    picture(page)
    assert page.locator(".marker span:visible").count() == 0


def test_position_winding_and_unused_vertices_do_not_change_the_picture(open_page, page):
    plain = surface_fit()
    triangles = plain.mesh.triangles + 1
    triangles[::2] = triangles[::2, ::-1]
    far = plain.target.with_vertices(plain.target.vertices + 1e7)
    awkward = surface_fit(
        mesh=Mesh(np.vstack([np.zeros(3), plain.mesh.vertices + 1e7]), triangles),
        distances=np.r_[1e7, plain.distances],
        target=far,
        target_distances=plain.target_distances,
        landmarks=None,
    )
    expected = picture(page)
    assert changed_share(picture(open_page(fit_page("egg", awkward))), expected) < 0.02


def test_a_stuck_chain_is_flagged_and_hostile_names_stay_text(open_page):
    draws = chain_draws()
    draws.blocks["shape"][:], draws.log_density[:] = 0.3, -np.inf
    draws.rhat["shape"][:], draws.ess["shape"][:] = np.inf, np.nan
    doubt = summary(verdict="doubtful", warnings=[HOSTILE], rhat_max=np.inf, ess_min=None)
    fit = surface_fit(draws=draws, summary=doubt, landmarks=landmarks_on(egg(), HOSTILE))
    fit.sd[:] = np.nan
    page = open_page(fit_page(HOSTILE, fit))
    assert "Do not trust" in page.inner_text("#verdict")
    assert page.title().startswith(HOSTILE)
    for selector in ("h1", "#verdict li", ".marker span", "#landmarks tbody th"):
        assert page.locator(selector).first.text_content() == HOSTILE
    assert page.locator("b, img").count() == 0
    assert page.locator("#diagnostics td.failing").all_inner_texts() == ["12"]


def test_without_webgl_the_page_says_so(open_page):
    no_webgl = "HTMLCanvasElement.prototype.getContext = () => null"
    page = open_page(fit_page("egg", surface_fit()), before=no_webgl)
    assert "needs WebGL" in page.inner_text("#viewer")
    assert not page.is_visible(".stage") and page.is_visible("#chains")


def test_a_laplace_fit_says_that_no_chain_was_run():
    draws = Draws("laplace", {"shape": np.zeros((1, 10, 4))})
    figures = summary(method="laplace", rhat_max=None, ess_min=None, acceptance=None)
    html = fit_page("egg", surface_fit(draws=draws, summary=figures, landmarks=None))
    assert "No chain was run" in html and "approximation" in html
    assert "R-hat" not in html and "converged" not in html


def test_a_big_target_makes_a_small_page():
    target = egg(7)
    fit = surface_fit(target=target, target_distances=np.ones(len(target.vertices)))
    html = fit_page("egg", fit)
    assert len(html) < 2e6 and "reduced for display" in html


def test_the_picture_returns_after_the_browser_takes_its_context_away(page):
    before = picture(page)
    page.locator(".stage canvas").evaluate(
        """canvas => new Promise(restored => {
            const context = canvas.getContext("webgl2").getExtension("WEBGL_lose_context");
            canvas.addEventListener("webglcontextlost", () => {
                setTimeout(() => context.restoreContext());
            });
            canvas.addEventListener("webglcontextrestored", () => restored());
            context.loseContext();
        })"""
    )
    assert changed_share(picture(page), before) == 0
