"""What a command asks for many targets, and the job that this makes for each."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gpjax_mm.errors import InputError
from gpjax_mm.workflows.folders import INDEX, TABLE, digest, folders_for, results_in
from gpjax_mm.workflows.inputs import Notify
from gpjax_mm.workflows.paths import (
    Match,
    landmark_files,
    refuse_overwriting,
    require_writable,
    stem_of,
)


@dataclass(frozen=True)
class Job:
    """One target. `inputs` are its files by role, with the target's own under "target".

    `fault` is a reason, known beforehand, why it cannot run.
    """

    inputs: Mapping[str, Path]
    folder: Path
    fault: InputError | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def source(self) -> Path:
        return self.inputs["target"]


Advance = Callable[[float], None]  # Is told each further share of a job that is done.
# Gives results that have a `summary`: the main one under "", and any others by their subfolder.
Work = Callable[[Job, Advance], Mapping[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Batch:
    """All that differs between the commands that fit.

    `inputs` holds each target's further file by role, and `landmarks` is a file or a folder of
    them. A result is redone when its `settings` or `own_settings` change, where a path stands for
    its content. `prepared` loads what the jobs share, and yields the work and how many may run at
    once. `save` writes one result, as files that match the glob patterns `files`.
    """

    targets: Sequence[Path]
    output: Path
    landmarks: Path | None = None
    inputs: Mapping[str, Sequence[Match]] = field(default_factory=dict)
    settings: Mapping[str, Any]
    own_settings: Callable[[Job], Mapping[str, Any]] = lambda job: {}
    prepared: Callable[[Sequence[Job]], AbstractContextManager[tuple[Work, int]]]
    save: Callable[[Path, Any], None]
    files: Sequence[str]


def plan_jobs(batch: Batch, notify: Notify) -> list[Job]:
    """Raises before anything is written if a result would replace an input."""
    targets, output = batch.targets, batch.output
    roles = {"target": targets, "landmarks": landmark_files(batch.landmarks, targets)}
    roles, jobs = roles | dict(batch.inputs), []
    for row, folder in enumerate(folders_for(targets, output, batch.files)):
        source, found = targets[row], {role: each[row] for role, each in roles.items()}
        if folder.name != stem_of(source):
            notify(f"{source}: its name is taken, so its results go to {folder}")
        if batch.landmarks and not found["landmarks"]:
            notify(f"{source}: {batch.landmarks} has no landmarks for it")
        inputs = {role: match for role, match in found.items() if isinstance(match, Path)}
        faults = (match for match in found.values() if isinstance(match, InputError))
        jobs.append(Job(inputs, folder, next(faults, None)))

    shared = {name: value for name, value in batch.settings.items() if isinstance(value, Path)}
    read = [*shared.values(), *(path for job in jobs for path in job.inputs.values())]
    replaced = [job.folder / file for job in jobs for file in results_in(job.folder, batch.files)]
    refuse_overwriting(read, [*replaced, output / TABLE, output / INDEX])
    digests = {name: digest(path) for name, path in shared.items()}
    settings = {**batch.settings, **digests, "version": version("gpjax-mm")}
    require_writable(output)
    return [replace(job, settings={**settings, **batch.own_settings(job)}) for job in jobs]
