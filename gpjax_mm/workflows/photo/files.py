"""The job of `gpjax-mm fit-image`: files in, a folder of results for each picture out."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from gpjax_mm.detection.forest_detector import ForestDetector
from gpjax_mm.detection.network_detector import NetworkDetector
from gpjax_mm.errors import UsageError
from gpjax_mm.io.files import blaming
from gpjax_mm.io.images import IMAGE_SUFFIXES, read_image, read_mask, write_image
from gpjax_mm.io.landmarks import read_pixel_landmarks, write_landmarks
from gpjax_mm.io.meshes import write_mesh
from gpjax_mm.io.posterior import write_posterior
from gpjax_mm.io.render_parameters import write_render_parameters
from gpjax_mm.workflows.detection.choice import chosen_detector
from gpjax_mm.workflows.detection.faces import matching_of
from gpjax_mm.workflows.folders import REPORT, SUMMARY
from gpjax_mm.workflows.inputs import Notify, load_face_model
from gpjax_mm.workflows.jobs import Advance, Batch, Job, Work
from gpjax_mm.workflows.parallel import cores, single_threaded_blas
from gpjax_mm.workflows.paths import expand, mask_files
from gpjax_mm.workflows.photo.fitter import PhotoFitter
from gpjax_mm.workflows.photo.result import PhotoFit

_PICTURES = ("render", "overlay", "mask", "classes")
_FILES = ("fit.ply", "fit.rps", "landmarks.json", "posterior.nc", *(f"{n}.png" for n in _PICTURES))
# Those of further faces count in every run, so that none outlives the result that it belongs to.
_FACES = ("face-[2-9]", "face-[1-9][0-9]")
_FILES += tuple(f"{face}/{file}" for face in _FACES for file in (*_FILES, REPORT, SUMMARY))


@dataclasses.dataclass(frozen=True)
class PhotoRequest:
    model: Path
    images: Sequence[Path]
    output: Path
    landmarks: Path | None
    target_landmarks: Path | None
    masks: Path | None
    no_occlusion: bool
    samples: int | None
    seed: int
    detector: Path | None
    face: int | str  # Or "all".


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


def photo_batch(request: PhotoRequest, notify: Notify) -> Batch:
    images = expand(request.images, IMAGE_SUFFIXES)
    chosen = functools.cache(lambda: chosen_detector(request.detector, notify))
    occlusion = not request.no_occlusion
    options = {"samples": request.samples, "seed": request.seed, "occlusion": occlusion}

    def detection(job: Job) -> dict[str, Any]:
        """A picture with landmarks does not depend on it."""
        if "landmarks" in job.inputs:
            return {"detector": None, "face": 1}
        return {"detector": chosen()[1], "face": request.face}

    def prepared(jobs: Sequence[Job]) -> AbstractContextManager[tuple[Work, int]]:
        detector = chosen()[0] if any(job.settings["detector"] for job in jobs) else None
        fitter = _fitter(request, options, detector, notify)
        return nullcontext((functools.partial(_fit, fitter), cores()))

    return Batch(
        targets=images,
        output=request.output,
        landmarks=request.target_landmarks,
        inputs={"mask": mask_files(request.masks, images)},
        settings=options | {"model": request.model, "landmarks": request.landmarks},
        own_settings=detection,
        prepared=prepared,
        save=save_photo_fit,
        files=_FILES,
    )


def _fitter(
    request: PhotoRequest,
    options: dict[str, Any],
    detector: ForestDetector | NetworkDetector | None,
    notify: Notify,
) -> PhotoFitter:
    with single_threaded_blas():
        model = load_face_model(request.model, request.landmarks, notify)
    if request.target_landmarks and model.shape.landmarks is None:
        raise UsageError("--target-landmarks needs the model's landmarks: give --landmarks too")
    with blaming(request.model):
        fitter = PhotoFitter(model, **options, detector=detector)
        if detector and not request.target_landmarks:
            lacking = matching_of(fitter.template, detector.ids, detector.ibug).lacking
            if lacking:
                notify(f"the model lacks the detector's landmarks {', '.join(lacking)}")
    return fitter


def _fit(fitter: PhotoFitter, job: Job, advance: Advance) -> Mapping[str, PhotoFit]:
    """The first face has the folder itself, and each further one a folder within it."""
    photo, points, mask = read_image(job.source), *map(job.inputs.get, ("landmarks", "mask"))
    visible, face = read_mask(mask) if mask else None, job.settings["face"]
    if points:
        observed = read_pixel_landmarks(points, fitter.template.landmark_ids)
        return {"": fitter(photo, observed, advance, visible=visible)}
    search = fitter.find(photo, visible=visible)
    folders = {1 if face == "all" else face: ""}
    if face == "all":
        folders |= {number: f"face-{number}" for number in range(2, len(search.faces) + 1)}
    fits = {folder: fitter.fit_face(search, number, advance) for number, folder in folders.items()}
    for fit in fits.values():
        fit.summary["detector"] = job.settings["detector"]
    return fits
