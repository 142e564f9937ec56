"""Fills a template. Styles and scripts are inlined, so that a page is one file."""

from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from gpjax_mm.report.numbers import fixed, percent, significant
from gpjax_mm.workflows.results import ESS_LIMIT, RHAT_LIMIT


def _static(name: str) -> str:
    return files("gpjax_mm.report").joinpath("static", name).read_text(encoding="utf-8")


_environment = Environment(
    loader=PackageLoader("gpjax_mm.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters.update(significant=significant, fixed=fixed, percent=percent)
_environment.globals.update(static=_static, RHAT_LIMIT=RHAT_LIMIT, ESS_LIMIT=ESS_LIMIT)


def render(template: str, **context: Any) -> str:
    return _environment.get_template(template).render(context)
