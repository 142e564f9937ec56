from gpjax_mm.report.fit_page import COLUMNS
from gpjax_mm.report.index_page import index_page
from gpjax_mm.workflows.results import Outcome
from tests.report.examples import HOSTILE, summary

AWKWARD = "c #1? 50% é"
OUTCOMES = [
    Outcome(AWKWARD, "c.ply", summary(method="laplace", rhat_max=None, ess_min=None)),
    Outcome("b", "b.ply", summary(verdict="doubtful", warnings=["Too far.", "Stuck."])),
    Outcome(HOSTILE, HOSTILE, error=f"{HOSTILE}: the file is empty"),
]


def test_trouble_comes_first_with_its_reasons(open_page):
    page = open_page(index_page(OUTCOMES, reports=(), columns=COLUMNS), width=360)
    assert page.locator("tbody th").all_inner_texts() == [HOSTILE, "b", AWKWARD]
    assert page.locator(".reason p").all_inner_texts() == [OUTCOMES[2].error, "Too far.", "Stuck."]
    assert page.locator("a, b, img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_links_lead_to_the_reports_that_exist(open_page, tmp_path):
    (tmp_path / AWKWARD).mkdir()
    (tmp_path / AWKWARD / "report.html").write_text("<h2>found</h2>")
    page = open_page(
        index_page(OUTCOMES, reports=[outcome.name for outcome in OUTCOMES], columns=COLUMNS)
    )
    assert page.locator("a").all_inner_texts() == ["b", AWKWARD]
    page.get_by_text(AWKWARD).click()
    assert page.inner_text("h2") == "found"
