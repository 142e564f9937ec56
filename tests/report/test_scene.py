import numpy as np

from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.report.scene import ViewFrame, colour_scale, display_mesh
from tests.report.examples import egg


def test_a_reduced_mesh_takes_its_values_from_used_vertices_nearby():
    fine = egg(4)
    padded = Mesh(np.vstack([fine.vertices] * 2), fine.triangles + len(fine.vertices))
    display = display_mesh(padded, max_triangles=500)
    assert display.reduced and len(display.mesh.triangles) <= 500
    assert display.source.min() >= len(fine.vertices)
    assert np.abs(padded.vertices[display.source] - display.mesh.vertices).max() < 6


def test_the_frame_never_mirrors_a_shape():
    mesh = egg()
    for shape in (mesh, mesh.with_vertices(-mesh.vertices)):
        assert np.linalg.det(ViewFrame.around(shape).axes) > 0


def test_outliers_do_not_stretch_the_colour_scale():
    assert colour_scale(np.r_[np.linspace(0, 1, 500), 1e3, np.nan, np.inf])["top"] == 1
