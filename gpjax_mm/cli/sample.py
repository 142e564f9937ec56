"""`gpjax-mm sample`."""

from argparse import Namespace

from tqdm import tqdm

from gpjax_mm.cli.terminal import note
from gpjax_mm.errors import UsageError
from gpjax_mm.io.atomic import write_text
from gpjax_mm.io.files import blaming
from gpjax_mm.io.meshes import write_mesh
from gpjax_mm.report.model_page import model_page
from gpjax_mm.workflows.compilation import enable_compilation_cache
from gpjax_mm.workflows.inputs import load_model
from gpjax_mm.workflows.model_samples import mode_coefficients, random_coefficients
from gpjax_mm.workflows.paths import refuse_overwriting, require_writable


def run(options: Namespace) -> int:
    if options.count is None and not options.modes:
        raise UsageError("give -n for random shapes, or --modes")
    if options.sd and not options.modes:
        raise UsageError("--sd needs --modes")
    enable_compilation_cache()
    model = load_model(options.model, None, note)
    shapes = random_coefficients(model, options.count or 0, options.seed)
    shapes |= mode_coefficients(model, options.modes or (), options.sd or (-3, 3))
    files = {options.output / f"{stem}.ply": shape for stem, shape in shapes.items()}
    page = options.output / "model.html"
    refuse_overwriting([options.model], [*files, page])
    require_writable(options.output)
    with blaming(options.model):
        for path, coefficients in tqdm(files.items(), disable=None, leave=False):
            write_mesh(path, model.mesh(coefficients))
    print(f"{options.output}: {len(files)} meshes")
    if not options.no_report and len(model.reference.triangles):
        write_text(page, model_page(options.model.name, model))
        print(f"the model's modes: {page}")
    return 0
