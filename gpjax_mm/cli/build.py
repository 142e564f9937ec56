"""`gpjax-mm build`."""

from argparse import Namespace

from gpjax_mm.cli.terminal import note
from gpjax_mm.errors import UsageError
from gpjax_mm.io.atomic import write_text
from gpjax_mm.io.meshes import MESH_SUFFIXES
from gpjax_mm.io.models import MODEL_SUFFIXES, write_model
from gpjax_mm.report.model_page import model_page
from gpjax_mm.workflows.compilation import enable_compilation_cache
from gpjax_mm.workflows.model_files import build_model
from gpjax_mm.workflows.paths import expand, refuse_overwriting, require_writable


def run(options: Namespace) -> int:
    output = options.output
    if not output.name.lower().endswith(MODEL_SUFFIXES):
        raise UsageError(f"{output}: a model's name ends in {' or '.join(MODEL_SUFFIXES)}")
    meshes, page = expand(options.meshes, MESH_SUFFIXES), output.with_name(f"{output.name}.html")
    refuse_overwriting([*meshes, options.landmarks], [output, page])
    require_writable(output.parent)
    enable_compilation_cache()
    choices = {name: getattr(options, name) for name in ("rank", "register", "mirror", "scale")}
    model = build_model(meshes, options.landmarks, note, **choices)
    write_model(output, model)
    shape = model.shape
    print(f"{output}: rank {shape.rank} on {len(shape.mean):,} vertices")
    if not options.no_report and len(shape.reference.triangles):
        write_text(page, model_page(output.name, shape))
        print(f"its modes: {page}")
    return 0
