"""The HDF Group's JSON encoding of an HDF5 tree, which Scalismo writes from version 0.92."""

import json
import uuid
from typing import Any

import h5py
import numpy as np

from gpjax_mm.errors import InputError
from gpjax_mm.io.limits import check_count
from gpjax_mm.io.model_formats.hdf5 import as_string

_HARD_LINK = "H5L_TYPE_HARD"
_STRING_TYPE = {
    "class": "H5T_STRING",
    "charSet": "H5T_CSET_UTF8",
    "strPad": "H5T_STR_NULLPAD",
    "length": "H5T_VARIABLE",
}
_NUMBER_TYPES = {
    "float32": {"class": "H5T_FLOAT", "base": "H5T_IEEE_F32LE"},
    "int32": {"class": "H5T_INTEGER", "base": "H5T_STD_I32LE"},
}


def fill(file: h5py.File, document: dict[str, Any]) -> None:
    """Rebuild the tree by following the links from its root; aliases are only hints."""
    if "root" not in document:
        raise InputError('not a model file: this JSON has no "root" group')
    built: dict[tuple[str, str], Any] = {("groups", document["root"]): file}
    pending: list[tuple[h5py.Group, Any]] = [(file, document["groups"][document["root"]])]
    while pending:
        group, source = pending.pop()
        for attribute in source.get("attributes", []):
            if (value := _decode(attribute)) is not None:
                group.attrs[attribute["name"]] = value
        for link in source.get("links", []):
            if link.get("class") != _HARD_LINK:
                raise InputError(f"{link.get('title')} is a link of a kind that is never followed")
            title, key = link["title"], (link["collection"], link["id"])
            check_count(f"{group.name}/{title}".strip("/").count("/"), "levels of groups")
            child = document[link["collection"]][link["id"]]
            if key in built:
                group[title] = built[key]
            elif link["collection"] == "groups":
                built[key] = group.create_group(title)
                pending.append((built[key], child))
            elif (value := _decode(child)) is not None:
                built[key] = group.create_dataset(title, data=value)


def _decode(item: dict[str, Any]) -> np.ndarray | None:
    """The value of a dataset or attribute; None for kinds that no model needs."""
    kind, value = item["type"]["class"], item.get("value")
    if value is None or kind not in ("H5T_STRING", "H5T_FLOAT", "H5T_INTEGER"):
        return None
    if kind == "H5T_STRING":
        # A model needs no list of strings, and NumPy would pad each to the longest.
        texts = np.array(value, object)
        return np.char.encode(texts.astype(str), "utf-8") if texts.size == 1 else None
    single = "F32" in item["type"]["base"]
    values = np.array(value, np.float32 if single else np.float64)
    return values.reshape(item["shape"].get("dims", values.shape))


def encode(file: h5py.File) -> str:
    document = {"apiVersion": "1.0.0", "root": _id("/"), "groups": {}, "datasets": {}}
    _add_group(document, file, "/")
    return json.dumps(document, allow_nan=False, separators=(",", ":"))


def _add_group(document: dict[str, Any], group: h5py.Group, path: str) -> None:
    links = []
    attributes = [{"name": name, **_encode(value)} for name, value in group.attrs.items()]
    document["groups"][_id(path)] = {"alias": [path], "attributes": attributes, "links": links}
    for title, child in group.items():
        child_path = f"{path.rstrip('/')}/{title}"
        child_id = _id(child_path)
        collection = "groups" if isinstance(child, h5py.Group) else "datasets"
        links.append(
            {"class": _HARD_LINK, "title": title, "collection": collection, "id": child_id}
        )
        if collection == "groups":
            _add_group(document, child, child_path)
        else:
            document["datasets"][child_id] = {"alias": [child_path], **_encode(child[()])}


def _encode(value: Any) -> dict[str, Any]:
    array = np.asarray(value)
    if array.dtype.kind == "S":
        return {"shape": {"class": "H5S_SCALAR"}, "type": _STRING_TYPE, "value": as_string(array)}
    shape = {"class": "H5S_SIMPLE", "dims": array.shape} if array.ndim else {"class": "H5S_SCALAR"}
    return {"shape": shape, "type": _NUMBER_TYPES[array.dtype.name], "value": array.tolist()}


def _id(path: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, path))
