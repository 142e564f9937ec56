"""Bumps and dents planted at random places on real bones, under a model of the others.

uv run python experiments/lesions.py [femur] [hip]
"""

import sys

import numpy as np
from bones import print_table
from learned_bones import Population

import gpjax_mm as mm
from gpjax_mm.geometry.detail import NormalField
from gpjax_mm.geometry.repair import repaired

PLANTED = {"5 high": (5.0, 12.0), "8 deep": (-8.0, 15.0)}  # Height and radius in mm.


def study(kind):
    population, alarms, results = Population(kind), 0, {name: [] for name in PLANTED}
    for index, bone in enumerate(population.bones):
        fitter = mm.SurfaceFitter(population.model_without(index), pathology=True, samples=0)
        alarms += bool(fitter(bone.mesh).summary["lesions"])
        field, rng = NormalField(repaired(bone.mesh)), np.random.default_rng(100 + index)
        points, weights = bone.mesh.vertices, bone.mesh.vertex_weights()
        for name, (height, radius) in PLANTED.items():
            site = rng.choice(len(points), p=weights)
            bell = np.exp(-np.sum((points - points[site]) ** 2, axis=1) / radius**2)
            bell *= np.clip(1 + 2 * field.normals @ field.normals[site], 0, 1)
            fit = fitter(
                bone.mesh.with_vertices(points + height * np.outer(bell, field.normals[site]))
            )
            centres = np.reshape([each["centre"] for each in fit.summary["lesions"]], (-1, 3))
            is_found = np.any(np.linalg.norm(centres - points[site], axis=1) < 1.5 * radius)
            results[name].append(
                [is_found, mm.locate(fit.mesh, points[bell > 0.5]).distances.mean()]
            )
    row = [kind, f"{alarms} of {len(population.bones)}"]
    for is_found, errors in map(np.transpose, results.values()):
        row += [int(is_found.sum()), np.median(errors[is_found > 0])]
    return row


if __name__ == "__main__":
    mm.enable_compilation_cache()
    header = ["", "untouched bones with an alarm"]
    header += [text for name in PLANTED for text in (f"{name}: found", "restored to")]
    print_table(header, [study(kind) for kind in sys.argv[1:] or ("femur", "hip")])
