"""The table of a batch."""

import os
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from urllib.parse import quote

from gpjax_mm.report.rendering import render
from gpjax_mm.workflows.folders import REPORT
from gpjax_mm.workflows.results import Outcome

URGENCY = ("failed", "doubtful", "good")


def index_page(
    outcomes: Sequence[Outcome], *, reports: Container[str], columns: Mapping[str, str]
) -> str:
    """Failed and doubtful fits first, with their reasons.

    `reports` names the fits with a page, and `columns` gives headings to keys of the summary.
    """
    rows = [
        {
            "outcome": outcome,
            "reasons": outcome.summary["warnings"] if outcome.summary else [outcome.error],
            "link": f"{quote(os.fsencode(outcome.name))}/{REPORT}"
            if outcome.name in reports and outcome.summary
            else None,
        }
        for outcome in sorted(outcomes, key=lambda outcome: URGENCY.index(outcome.verdict))
    ]
    return render(
        "index.html",
        rows=rows,
        columns=columns,
        counts=Counter(row["outcome"].verdict for row in rows),
    )
