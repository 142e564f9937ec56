"""Real bones in correspondence, and models that leave one of them out."""

import numpy as np
from bones import OUTPUT, load_bones
from scipy.spatial.transform import Rotation

import gpjax_mm as mm
from gpjax_mm.geometry.sampling import principal_axes
from gpjax_mm.geometry.topology import without_unused

CUTS = {"half, one end": (1 / 2, 1), "half, other end": (1 / 2, -1)}
CUTS |= {"third, one end": (1 / 3, 1), "third, other end": (1 / 3, -1)}


class Population:
    """The bones, all of the reference's side, and the reference fitted to each whole one."""

    def __init__(self, kind):
        reference, others = load_bones(kind)
        self.reference = reference
        self.bones = [
            bone.moved(np.diag([1 if bone.is_left == reference.is_left else -1, 1, 1]))
            for bone in (reference, *others)
        ]
        stored = OUTPUT / f"registered_{kind}.npy"
        if not stored.exists():
            fitter = mm.SurfaceFitter(reference.mesh, samples=0)
            OUTPUT.mkdir(exist_ok=True)
            np.save(stored, [fitter(bone.mesh).mesh.vertices for bone in self.bones])
        self.registered = [reference.mesh.with_vertices(points) for points in np.load(stored)]
        along = reference.mesh.vertices @ principal_axes(reference.mesh.vertices)[:, 0]
        self.tips = along.argmin(), along.argmax()

    def model_without(self, index):
        return mm.pca_model([mesh for row, mesh in enumerate(self.registered) if row != index])

    def cut(self, mesh, truth, share, end, seed):
        """A share of a bone's length in a random pose, the whole, its truth and what is missing."""
        axis = principal_axes(truth.vertices)[:, 0]
        axis *= end * np.sign(axis @ np.subtract(*truth.vertices[list(self.tips)]))
        along = mesh.vertices @ axis
        limit = along.min() + share * np.ptp(along)
        turn = Rotation.random(rng=seed).as_matrix()
        whole, posed = (each.with_vertices(each.vertices @ turn) for each in (mesh, truth))
        kept = mesh.triangles[(along[mesh.triangles] < limit).all(axis=1)]
        piece = without_unused(mm.Mesh(whole.vertices, kept))
        return piece, whole, posed, truth.vertices @ axis > limit
