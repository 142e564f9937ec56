"""Sheets of shaded meshes."""

import matplotlib.pyplot as plt
import numpy as np
from bones import OUTPUT
from matplotlib.collections import PolyCollection


def save_sheet(name, panels, columns, credit):
    """Each panel is a title, a mesh, values from 0 to 1, and a matrix into the view along z."""
    rows = -(-len(panels) // columns)
    figure, axes = plt.subplots(
        rows, columns, figsize=(3 * columns, 3.2 * rows), layout="constrained"
    )
    for plot in axes.ravel():
        plot.set_axis_off()
    for plot, (title, mesh, values, view) in zip(axes.ravel(), panels, strict=False):
        mesh = mesh.with_vertices(mesh.vertices @ view.T)
        corners, normals = mesh.vertices[mesh.triangles], mesh.area_vectors()
        light = np.abs(normals[:, 2:]) / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30)
        colours = plt.cm.coolwarm(np.clip(values[mesh.triangles].mean(axis=1), 0, 1))[:, :3]
        order = np.argsort(corners[..., 2].mean(axis=1))
        shaded = (colours * (0.35 + 0.65 * light))[order]
        plot.add_collection(
            PolyCollection(corners[order, :, :2], facecolors=shaded, antialiased=False)
        )
        plot.set(aspect=1, title=title)
        plot.autoscale()
    figure.supxlabel(credit, fontsize=9)
    OUTPUT.mkdir(exist_ok=True)
    figure.savefig(OUTPUT / name, dpi=80)
