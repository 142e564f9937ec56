"""The job of `gpjax-mm fit-image`: files in, a folder of results for each picture out."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from gpjax_mm.detection.candidates import MOST_CANDIDATES
from gpjax_mm.errors import InputError, UsageError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.io.atomic import write_text
from gpjax_mm.io.files import blaming
from gpjax_mm.io.images import IMAGE_SUFFIXES, read_image, write_image
from gpjax_mm.io.landmarks import read_landmarks, read_specimens, write_landmarks
from gpjax_mm.io.meshes import write_mesh
from gpjax_mm.io.models import is_model_file, read_face_model
from gpjax_mm.io.posterior import write_posterior
from gpjax_mm.io.render_parameters import write_render_parameters
from gpjax_mm.io.tables import write_json
from gpjax_mm.models.face import FaceModel
from gpjax_mm.workflows import batch
from gpjax_mm.workflows.detection.choice import chosen_detector
from gpjax_mm.workflows.detection.faces import matching_of
from gpjax_mm.workflows.folders import REPORT, SUMMARY, digest
from gpjax_mm.workflows.inputs import Notify, landmarks_on, load_model
from gpjax_mm.workflows.parallel import cores, single_threaded_blas
from gpjax_mm.workflows.paths import expand
from gpjax_mm.workflows.photo.fitter import PhotoFitter
from gpjax_mm.workflows.photo.result import PhotoFit
from gpjax_mm.workflows.results import Outcome

_PICTURES = ("render", "overlay", "mask", "classes")
_FILES = ("fit.ply", "fit.rps", "landmarks.json", "posterior.nc", REPORT)
_FILES += tuple(f"{name}.png" for name in _PICTURES)


@dataclasses.dataclass(frozen=True)
class PhotoRequest:
    model: Path
    images: Sequence[Path]
    output: Path
    landmarks: Path | None = None
    target_landmarks: Path | None = None
    masks: Path | None = None
    no_occlusion: bool = False
    samples: int | None = None
    seed: int = 0
    detector: Path | None = None
    face: int | str = 1  # Or "all".

    @property
    def files(self) -> tuple[str, ...]:
        """All that a picture's folder may get."""
        others = range(2, MOST_CANDIDATES + 1) if self.face == "all" else ()
        return *_FILES, *(f"face-{n}/{file}" for n in others for file in (*_FILES, SUMMARY))


def save_photo_fit(folder: str | Path, fit: PhotoFit) -> None:
    """Write the mesh, the render parameters, the landmarks, the draws and the pictures."""
    folder, draws = Path(folder), fit.draws
    write_mesh(folder / "fit.ply", fit.mesh, fit.colours, sd=fit.sd)
    write_render_parameters(folder / "fit.rps", fit.render_parameters)
    if fit.landmarks is not None:
        write_landmarks(folder / "landmarks.json", fit.landmarks)
    stated = {"method": draws.method}
    write_posterior(
        folder / "posterior.nc", draws.blocks, log_density=draws.log_density, attributes=stated
    )
    for name in _PICTURES:
        write_image(folder / f"{name}.png", getattr(fit, name)())


def read_pixel_landmarks(path: str | Path, ids: Sequence[str] = ()) -> Landmarks:
    """Landmarks in a picture. Those of an iBUG file get our pixels, and the numbers of `ids`."""
    landmarks = read_landmarks(path)
    centre = read_specimens(path)[0].details.get("first_pixel_centre", 0.5)
    names = landmarks.ids
    # A file without names counts from 1, and most models count the same 68 points from 0.
    if set(names) == {str(n + 1) for n in range(68)} and "0" in ids and "68" not in ids:
        names = [str(int(name) - 1) for name in names]
    return Landmarks(names, landmarks.points + (0.5 - centre), landmarks.covariances)


def load_face_model(path: Path, landmarks: Path | None, notify: Notify) -> FaceModel:
    """A model file, or a mesh with the generic prior. `landmarks` replace the model's own."""
    model = (
        read_face_model(path) if is_model_file(path) else FaceModel(load_model(path, None, notify))
    )
    if landmarks is None:
        return model
    placed = landmarks_on(model.shape.reference, landmarks, notify)
    return dataclasses.replace(model, shape=dataclasses.replace(model.shape, landmarks=placed))


def plan(request: PhotoRequest, notify: Notify) -> list[batch.Job]:
    """One job for each picture. Raises before anything is written if the request is unsafe."""
    images = expand(request.images, IMAGE_SUFFIXES)
    masks = masks_by_stem(request.masks, images)
    jobs = batch.plan_jobs(
        images,
        request.output,
        request.files,
        notify,
        other_inputs=[request.model, request.landmarks, request.detector, *masks],
        landmarks=request.target_landmarks,
    )
    return [
        dataclasses.replace(job, inputs={**job.inputs, "mask": mask}) if mask else job
        for job, mask in zip(jobs, masks, strict=True)
    ]


def masks_by_stem(given: Path | None, images: Sequence[Path]) -> list[Path | None]:
    if given is None or not given.is_dir():
        return [given for _ in images]
    by_stem = {file.stem.casefold(): file for file in expand([given], IMAGE_SUFFIXES)}
    masks = [by_stem.get(image.stem.casefold()) for image in images]
    if not any(masks):
        raise InputError(f"{given}: no mask has the stem of a picture")
    return masks


def fit_jobs(
    request: PhotoRequest,
    jobs: Sequence[batch.Job],
    page: Callable[[str, PhotoFit], str] | None,
    notify: Notify,
    progress: batch.Progress,
) -> Iterator[Outcome]:
    """Fit the jobs that are not finished yet, and yield every outcome as it is known."""
    with single_threaded_blas():
        model = load_face_model(request.model, request.landmarks, notify)
    if request.target_landmarks and model.shape.landmarks is None:
        raise UsageError("--target-landmarks needs the model's landmarks: give --landmarks too")
    options = {
        "samples": request.samples,
        "seed": request.seed,
        "occlusion": not request.no_occlusion,
    }
    needs_detector = any("landmarks" not in job.inputs for job in jobs)
    detector, name = chosen_detector(request.detector, notify) if needs_detector else (None, None)
    with blaming(request.model):
        fitter = PhotoFitter(model, **options, detector=detector)
        if detector and not request.target_landmarks:
            lacking = matching_of(fitter.template, detector.ids, detector.ibug).lacking
            if lacking:
                notify(f"the model lacks the detector's landmarks {', '.join(lacking)}")
    files = {"model": request.model, "landmarks": request.landmarks}
    settings = options | {role: file and digest(file) for role, file in files.items()}
    settings |= {"report": page is not None, "version": version("gpjax-mm")}
    settings |= {"detector": name, "face": request.face}

    def work(job: batch.Job) -> Callable[[], dict[str, Any]]:
        photo, points, mask = read_image(job.source), *map(job.inputs.get, ("landmarks", "mask"))
        visible, advance = read_mask(mask) if mask else None, functools.partial(progress, job)
        if points:
            observed = read_pixel_landmarks(points, fitter.template.landmark_ids)
            fits = [fitter(photo, observed, advance, visible=visible)]
        else:
            search = fitter.find(photo, visible=visible)
            every = range(1, max(len(search.faces), 1) + 1)
            numbers = every if request.face == "all" else [int(request.face)]
            fits = [fitter.fit_face(search, number, advance) for number in numbers]
            for fit in fits:
                fit.summary["detector"] = name
        return lambda: _write(job.folder, fits, page)

    yield from batch.run_jobs(jobs, work, settings, request.files, cores())


def read_mask(path: str | Path) -> np.ndarray:
    """A picture's brightness from 0 to 1."""
    pixels = read_image(path).pixels
    return pixels.mean(axis=2, dtype=np.float32) / (255 if pixels.dtype == np.uint8 else 1)


def _write(
    folder: Path, fits: Sequence[PhotoFit], page: Callable[[str, PhotoFit], str] | None
) -> dict:
    """The first fit has the folder itself, and each further face a folder within it."""
    for number, fit in enumerate(fits, 1):
        own = folder / f"face-{number}" if number > 1 else folder
        save_photo_fit(own, fit)
        if page is not None:
            write_text(own / REPORT, page(own.relative_to(folder.parent).as_posix(), fit))
        if number > 1:
            write_json(own / SUMMARY, fit.summary | {"format_version": batch.FORMAT_VERSION})
    further = enumerate(fits[1:], 2)
    doubts = [f"Face {n}: {doubt}" for n, fit in further for doubt in fit.summary["warnings"]]
    first = fits[0].summary
    return (
        first | {"verdict": "doubtful", "warnings": first["warnings"] + doubts} if doubts else first
    )
