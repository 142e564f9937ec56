"""Bringing raw scans into correspondence with the first."""

from collections.abc import Sequence

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.files import blaming
from gpjax_mm.models.generic import generic_model
from gpjax_mm.models.pca import pca_model
from gpjax_mm.workflows.fit_surface import SurfaceFitter
from gpjax_mm.workflows.inputs import Notify
from gpjax_mm.workflows.parallel import cores, thread_pool
from gpjax_mm.workflows.results import SurfaceFit


def register_meshes(
    meshes: Sequence[Mesh],
    names: Sequence[str],
    landmarks: Landmarks | None,
    notify: Notify,
    *,
    mirror: bool = False,
) -> tuple[list[Mesh], list[str], Landmarks | None]:
    """The scans with the first one's vertices, their names, and the landmarks on the first kept.

    The first scan is fitted to all, and then their mean is, so that its own peculiarities do not
    stay in every result. A scan whose second fit is doubtful is named and left out.
    """

    def fit_all(template: Mesh, landmarks: Landmarks | None) -> list[SurfaceFit]:
        with blaming(names[0]):
            fitter = SurfaceFitter(generic_model(template, landmarks), mirror=mirror, samples=0)

        def fit(mesh: Mesh, name: str) -> SurfaceFit:
            with blaming(name):
                return fitter(mesh)

        with thread_pool(cores()) as pool:
            return list(pool.map(fit, meshes, names))

    def keep(fits: list[SurfaceFit]) -> tuple[list[Mesh], list[str], Landmarks | None]:
        good = [
            (fit, name)
            for fit, name in zip(fits, names, strict=True)
            if not fit.summary["warnings"]
        ]
        if len(good) < 2:
            raise InputError(f"fewer than two meshes could be registered to {names[0]}")
        shapes = [meshes[0].with_vertices(fit.mesh.vertices * _flip(fit)) for fit, _ in good]
        first = good[0][0]
        points = first.landmarks and Landmarks(
            first.landmarks.ids, first.landmarks.points * _flip(first), space=meshes[0].space
        )
        return shapes, [name for _, name in good], points

    fits = fit_all(meshes[0], landmarks)
    if sum(not fit.summary["warnings"] for fit in fits) >= 2:
        shapes, kept, points = keep(fits)
        mean = pca_model(shapes, names=kept, landmarks=points)
        fits = fit_all(mean.reference, mean.landmarks)
    for fit, name in zip(fits, names, strict=True):
        if warnings := fit.summary["warnings"]:
            notify(f"{name} is left out. {' '.join(warnings)}")
    return keep(fits)


def _flip(fit: SurfaceFit) -> list[int]:
    return [-1 if fit.summary["mirrored"] else 1, 1, 1]
