"""The reference pages name what exists."""

import inspect
import re
from operator import attrgetter
from pathlib import Path

import pytest

import gpjax_mm as mm

DOCS = Path(__file__).parents[1] / "docs"
ROWS = re.findall(
    r"^\| `mm\.([\w.]+)(?:\((.*?)\))?` \| \S", (DOCS / "api.md").read_text("utf-8"), re.MULTILINE
)


def public(module, prefix=""):
    for name in module.__all__:
        if inspect.ismodule(member := getattr(module, name)):
            yield from public(member, f"{name}.")
        else:
            yield prefix + name


def test_every_public_name_has_one_row():
    assert sorted(name for name, _ in ROWS) == sorted(public(mm))


def test_the_rows_show_real_parameters():
    for name, shown in ROWS:
        if words := re.findall(r"(\w+)(=?)", shown):
            parameters = inspect.signature(attrgetter(name)(mm)).parameters
            for place, (word, is_optional) in enumerate(words):
                if is_optional:
                    assert parameters[word].default is not inspect.Parameter.empty, name
                else:
                    assert list(parameters)[place] == word, name


@pytest.mark.parametrize("page", sorted(page.name for page in DOCS.glob("*.md")))
def test_names_and_links_lead_somewhere(page):
    text = (DOCS / page).read_text("utf-8")
    for name in re.findall(r"`mm\.([\w.]*\w)", text):
        assert attrgetter(name)(mm)
    for file, anchor in re.findall(r"\]\(([\w./]+)#?([\w-]*)\)", text):
        headings = re.findall(r"^#+ (.*)", (DOCS / file).read_text("utf-8"), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
        assert anchor in ["", *anchors], file
