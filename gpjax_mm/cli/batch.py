"""Following a batch in the terminal, and listing it in its folder."""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from gpjax_mm.io.atomic import write_text
from gpjax_mm.report.index_page import index_page
from gpjax_mm.workflows import batch
from gpjax_mm.workflows.folders import INDEX, REPORT, locked
from gpjax_mm.workflows.results import Outcome


def follow(
    jobs: Sequence[batch.Job],
    run: Callable[[batch.Progress], Iterable[Outcome]],
    output: Path,
    describe: Callable[[dict[str, Any]], list[str]],
    columns: Mapping[str, str],
) -> int:
    """Print each outcome as it ends, write the table and the index, and return the exit status.

    `describe` gives a summary's own figures in words; `columns` maps its keys to index headings.
    """
    with locked(output):
        outcomes = _watch(jobs, run, describe)
        listed, index = batch.with_earlier(output, outcomes), output / INDEX
        batch.write_table(output, listed)
        reported = {o.name for o in listed if (output / o.name / REPORT).is_file()}
        write_text(index, index_page(listed, reports=reported, columns=columns))
    counts = Counter(o.summary["verdict"] if o.summary else "failed" for o in outcomes)
    print(f"{', '.join(f'{count} {verdict}' for verdict, count in counts.items())}: see {index}")
    return 1 if counts["failed"] else 0


def _watch(
    jobs: Sequence[batch.Job],
    run: Callable[[batch.Progress], Iterable[Outcome]],
    describe: Callable[[dict[str, Any]], list[str]],
) -> list[Outcome]:
    shares: dict[str, float] = defaultdict(float)
    outcomes: dict[str, Outcome] = {}
    layout = "fitting {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(total=len(jobs), bar_format=layout, disable=None, leave=False) as bar:

        def advance(name: str, share: float, limit: float = 0.99) -> None:
            step = min(share, limit - shares[name])
            shares[name] += step
            bar.update(min(step, len(jobs) - bar.n))

        for outcome in run(lambda job, share: advance(job.folder.name, share)):
            outcomes[outcome.name] = outcome
            advance(outcome.name, 1, limit=1)
            _print(outcome, describe)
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
