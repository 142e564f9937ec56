"""Following a batch in the terminal, and listing it in its folder."""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tqdm import tqdm

from gpjax_mm.cli.terminal import note, progress_bar
from gpjax_mm.io.atomic import write_text
from gpjax_mm.io.tables import write_csv
from gpjax_mm.report.index_page import index_page
from gpjax_mm.workflows.batch import Page, run_jobs, with_earlier
from gpjax_mm.workflows.compilation import enable_compilation_cache
from gpjax_mm.workflows.folders import INDEX, REPORT, TABLE, locked
from gpjax_mm.workflows.jobs import Batch, Job, plan_jobs
from gpjax_mm.workflows.results import Outcome


class View(NamedTuple):
    """How a kind of result is shown.

    `columns` maps keys of its summary to the index's headings, and `describe` puts it in words.
    """

    page: Page
    columns: Mapping[str, str]
    describe: Callable[[dict[str, Any]], list[str]]


def follow(batch: Batch, view: View, *, reports: bool) -> int:
    """Print each outcome as it ends, write the table and the index, and return the exit status."""
    enable_compilation_cache()
    jobs, output = plan_jobs(batch, note), batch.output
    with locked(output):
        outcomes = _watch(batch, jobs, view, reports)
        listed, index = with_earlier(output, outcomes), output / INDEX
        write_csv(output / TABLE, [outcome.row() for outcome in listed])
        reported = {o.name for o in listed if (output / o.name / REPORT).is_file()}
        write_text(index, index_page(listed, reports=reported, columns=view.columns))
    counts = Counter(outcome.verdict for outcome in outcomes)
    print(f"{', '.join(f'{count} {verdict}' for verdict, count in counts.items())}: see {index}")
    return 1 if counts["failed"] else 0


def _watch(batch: Batch, jobs: Sequence[Job], view: View, reports: bool) -> list[Outcome]:
    shares: dict[str, float] = defaultdict(float)
    outcomes: dict[str, Outcome] = {}
    with progress_bar("fitting", len(jobs)) as bar:

        def advance(name: str, share: float, limit: float = 0.99) -> None:
            step = min(share, limit - shares[name])
            shares[name] += step
            bar.update(min(step, len(jobs) - bar.n))

        page = view.page if reports else None
        for outcome in run_jobs(batch, jobs, page, lambda j, share: advance(j.folder.name, share)):
            outcomes[outcome.name] = outcome
            advance(outcome.name, 1, limit=1)
            _print(outcome, view.describe)
    return [outcomes[job.folder.name] for job in jobs]


def _print(outcome: Outcome, describe: Callable[[dict[str, Any]], list[str]]) -> None:
    if outcome.summary is None:
        tqdm.write(f"error: {outcome.error}", file=sys.stderr)
        return
    summary = outcome.summary
    parts = [summary["verdict"], *describe(summary)]
    # Very short or stuck chains have no R-hat, and a warning says why.
    if summary["rhat_max"] is not None and math.isfinite(summary["rhat_max"]):
        parts += [f"R-hat {summary['rhat_max']:.3f}", f"ESS {summary['ess_min']:.0f}"]
    parts.append("kept from an earlier run" if outcome.kept else f"{summary['seconds']:.1f} s")
    tqdm.write(f"{outcome.name}: {', '.join(parts)}")
    for warning in summary["warnings"]:
        tqdm.write(f"warning: {outcome.name}: {warning}", file=sys.stderr)
