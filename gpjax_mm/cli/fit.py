"""`gpjax-mm fit`."""

import sys
from argparse import Namespace
from collections import Counter, defaultdict
from dataclasses import fields

from tqdm import tqdm

from gpjax_mm.cli.terminal import note
from gpjax_mm.io.atomic import write_text
from gpjax_mm.report.fit_page import fit_page
from gpjax_mm.report.index_page import index_page
from gpjax_mm.workflows import batch
from gpjax_mm.workflows.compilation import enable_compilation_cache
from gpjax_mm.workflows.fit_files import REPORT, FitRequest, fit_jobs, plan
from gpjax_mm.workflows.folders import INDEX
from gpjax_mm.workflows.results import Outcome


def run(options: Namespace) -> int:
    request = FitRequest(
        **{field.name: getattr(options, field.name) for field in fields(FitRequest)}
    )
    return fit_and_print(request, reports=not options.no_report)


def fit_and_print(request: FitRequest, *, reports: bool) -> int:
    enable_compilation_cache()
    jobs = plan(request, note)
    shares: dict[str, float] = defaultdict(float)
    outcomes: dict[str, Outcome] = {}
    layout = "fitting {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(total=len(jobs), bar_format=layout, disable=None, leave=False) as bar:

        def advance(name: str, share: float, limit: float = 0.99) -> None:
            step = min(share, limit - shares[name])
            shares[name] += step
            bar.update(min(step, len(jobs) - bar.n))

        page = fit_page if reports else None
        for outcome in fit_jobs(request, jobs, page, note, lambda j, s: advance(j.folder.name, s)):
            outcomes[outcome.name] = outcome
            advance(outcome.name, 1, limit=1)
            _print(outcome)

    ordered = [outcomes[job.folder.name] for job in jobs]
    listed, index = batch.with_earlier(request.output, ordered), request.output / INDEX
    batch.write_table(request.output, listed)
    reported = {o.name for o in listed if (request.output / o.name / REPORT).is_file()}
    write_text(index, index_page(listed, reports=reported))
    counts = Counter(o.summary["verdict"] if o.summary else "failed" for o in ordered)
    print(f"{', '.join(f'{count} {verdict}' for verdict, count in counts.items())}: see {index}")
    return 1 if counts["failed"] else 0


def _print(outcome: Outcome) -> None:
    if outcome.summary is None:
        tqdm.write(f"error: {outcome.error}", file=sys.stderr)
        return
    summary = outcome.summary
    parts = [summary["verdict"], f"mean distance {summary['mean_distance']:.3g}"]
    if summary["mirrored"]:
        parts.append("mirrored")
    if summary["rhat_max"] is not None:
        parts += [f"R-hat {summary['rhat_max']:.3f}", f"ESS {summary['ess_min']:.0f}"]
    parts.append("kept from an earlier run" if outcome.kept else f"{summary['seconds']:.1f} s")
    tqdm.write(f"{outcome.name}: {', '.join(parts)}")
    for warning in summary["warnings"]:
        tqdm.write(f"warning: {outcome.name}: {warning}", file=sys.stderr)
