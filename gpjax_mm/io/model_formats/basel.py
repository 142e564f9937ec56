"""A face model as the Basel Face Model stores it: a statismo model for each part."""

from dataclasses import replace

import h5py

from gpjax_mm.io.model_formats import hdf5, statismo
from gpjax_mm.models.face import FaceModel

# Each part's group, its word in the representer's name, and its type in the catalogue.
_PARTS = {
    "shape": ("shape", "Shape", "POLYGON_MESH_MODEL"),
    "expression": ("expression", "Expression", "POLYGON_MESH_DATA_MODEL"),
    "colour": ("color", "Color", "POLYGON_MESH_DATA_MODEL"),
}


def read(file: h5py.File) -> FaceModel:
    present = {"shape", *statismo.parts(file)}
    groups = {part: group for part, (group, _, _) in _PARTS.items() if group in present}
    parts = {part: statismo.read(file, group).model for part, group in groups.items()}
    if (colour := parts.get("colour")) and colour.mean.mean() > 2:  # Converted from 8-bit colours.
        parts["colour"] = replace(colour, mean=colour.mean / 255, basis=colour.basis / 255)
    return FaceModel(**parts)


def write(file: h5py.File, model: FaceModel) -> None:
    """The shape is at the root too, where programs look that know nothing of faces."""
    statismo.write(file, model.shape)
    if len(model.parts) == 1:
        return
    _list(file, "MorphableModel", "/", "CUSTOM_MODEL")
    for part, values in model.parts.items():
        name, word, kind = _PARTS[part]
        group = file.create_group(name)
        # The shape's numbers are linked, not stored twice.
        stub = replace(values, basis=values.basis[..., :0]) if part == "shape" else values
        statismo.write(group, replace(stub, landmarks=None))
        if part == "shape":
            del group["model"]
            group["model"] = file["model"]
        hdf5.write_attribute(group["representer"], "name", f"gravis::Mesh{word}Representer")  # pyright: ignore
        _list(file, f"MorphableModel.{name}", f"/{name}", kind)


def _list(file: h5py.File, entry: str, path: str, kind: str) -> None:
    hdf5.write_text(file, f"catalog/{entry}/modelPath", path)
    hdf5.write_text(file, f"catalog/{entry}/modelType", kind)
