"""Bringing raw scans into correspondence with the first."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.files import blaming
from gpjax_mm.models.generic import generic_model
from gpjax_mm.models.pca import pca_model
from gpjax_mm.workflows.inputs import Notify
from gpjax_mm.workflows.parallel import cores, thread_pool
from gpjax_mm.workflows.surface.fitter import SurfaceFitter
from gpjax_mm.workflows.surface.verdict import TIED_POSES


class Registered(NamedTuple):
    """A fit, reflected to the first scan's side. `on_scan` are its vertices as they were fitted."""

    name: str
    mesh: Mesh
    landmarks: Landmarks | None
    on_scan: Float[np.ndarray, "n 3"]
    warnings: list[str]

    @property
    def is_good(self) -> bool:
        """Either pose of a symmetric object is an example of its shape."""
        return set(self.warnings) <= {TIED_POSES}


def register_meshes(
    meshes: Sequence[Mesh],
    names: Sequence[str],
    landmarks: Landmarks | None,
    notify: Notify,
    *,
    mirror: bool = False,
) -> list[Registered]:
    """The scans with the first one's vertices and landmarks.

    The first scan is fitted to all, and then their mean is, so that its own peculiarities do not
    stay in every result. A scan whose second fit is doubtful is named and left out.
    """

    def fit_all(template: Mesh, landmarks: Landmarks | None) -> list[Registered]:
        with blaming(names[0]):
            fitter = SurfaceFitter(generic_model(template, landmarks), mirror=mirror, samples=0)

        def register(mesh: Mesh, name: str) -> Registered:
            with blaming(name):
                fit = fitter(mesh)
            flip, marks = [-1 if fit.summary["mirrored"] else 1, 1, 1], fit.landmarks
            marks = marks and Landmarks(marks.ids, marks.points * flip, space=template.space)
            shape = template.with_vertices(fit.mesh.vertices * flip)
            return Registered(name, shape, marks, fit.mesh.vertices, fit.summary["warnings"])

        with thread_pool(cores()) as pool:
            return list(pool.map(register, meshes, names))

    fits = fit_all(meshes[0], landmarks)
    if len(good := [fit for fit in fits if fit.is_good]) >= 2:
        shapes, kept = [fit.mesh for fit in good], [fit.name for fit in good]
        mean = pca_model(shapes, names=kept, landmarks=good[0].landmarks)
        fits = fit_all(mean.reference, mean.landmarks)
    for fit in fits:
        if not fit.is_good:
            notify(f"{fit.name} is left out. {' '.join(fit.warnings)}")
        elif fit.warnings:
            notify(f"{fit.name} fits about as well turned another way: its points may be swapped.")
    if len(good := [fit for fit in fits if fit.is_good]) < 2:
        raise InputError(f"fewer than two meshes could be registered to {names[0]}")
    return good
