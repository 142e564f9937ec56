"""Synthetic fits and models for the pages."""

import numpy as np
import trimesh

from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.workflows.results import Draws
from gpjax_mm.workflows.surface.result import SurfaceFit

HOSTILE = '=1+1 <b>é</script><img src="x">{{ 7 }}'


def egg(subdivisions=3):
    """Long in z, flat in x, and lopsided, so that its principal axes have definite signs."""
    sphere = trimesh.creation.icosphere(subdivisions)
    vertices = sphere.vertices + 0.2 * sphere.vertices**2
    vertices[:, :2] *= 1 + 0.3 * sphere.vertices[:, 2:]
    vertices[:, 0] *= 1 + 0.3 * sphere.vertices[:, 1]
    return Mesh(vertices * [10, 20, 100], sphere.faces)


def landmarks_on(mesh, first_id="tip"):
    """One landmark at the long end, and one in the middle of each flat side."""
    x, _, z = mesh.vertices.T
    points = mesh.vertices[[z.argmax(), x.argmax(), x.argmin()]]
    return Landmarks([first_id, "front", "back"], points, np.tile(np.diag([1, 4, 4]), (3, 1, 1)))


def chain_draws():
    rng = np.random.default_rng(0)
    sizes = {"shape": 12, "rotation": 3, "translation": 3}
    return Draws(
        "mcmc",
        {name: rng.normal(size=(4, 50, size)) for name, size in sizes.items()},
        log_density=rng.normal(-500, 3, (4, 50)),
        rhat={name: np.full(size, 1.01) for name, size in sizes.items()},
        ess={name: np.full(size, 400.0) for name, size in sizes.items()},
        acceptance=0.8,
    )


def summary(**changes):
    return {
        "verdict": "good",
        "warnings": [],
        "mean_distance": 0.00031234,
        "hausdorff": 2.5,
        "noise": 0.5,
        "median_sd": 0.7,
        "mirrored": False,
        "partial": False,
        "area": 2000.0,
        "area_low": 1900.0,
        "area_high": 2100.0,
        "method": "mcmc",
        "rhat_max": 1.01,
        "ess_min": 400.0,
        "acceptance": 0.8,
        "seconds": 3.0,
    } | changes


def surface_fit(mesh=None, **changes):
    """Its distance grows along the long axis, and its sd shrinks."""
    mesh = mesh or egg()
    z = mesh.vertices[:, 2]
    along = (z - z.min()) / np.ptp(z)
    fields = {
        "mesh": mesh,
        "sd": 10 * (1 - along),
        "distances": along,
        "target": mesh.with_vertices(mesh.vertices + np.array([0, 4, 0])),
        "target_distances": np.full(len(z), 0.04),
        "landmarks": landmarks_on(mesh),
        "draws": chain_draws(),
        "summary": summary(),
        "fields": {"observed": along < 0.5},
    }
    fields |= changes
    return SurfaceFit(**fields, target_outlier=0 * fields["target_distances"])


def stretching_model(first_id="tip"):
    """Mode 2 stretches the long axis by 4% a sd; the smaller mode 1 widens the shape."""
    mesh = egg()
    basis = np.stack([mesh.vertices * [0, 0.1, 0], mesh.vertices * [0, 0, 0.04]], axis=-1)
    return LowRankGP(mesh, mesh.vertices, basis, landmarks_on(mesh, first_id))
