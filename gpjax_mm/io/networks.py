"""MediaPipe's two face networks, read in place from Google's own files. It is never imported."""

import hashlib
import importlib.util
from pathlib import Path
from typing import Any

import numpy as np
import tflite
from scipy import sparse

from gpjax_mm.detection.network import Layer, Network
from gpjax_mm.errors import InputError
from gpjax_mm.io.files import reading

RELEASE = "mediapipe==0.10.14"
# The detector knows these networks' outputs, and no others'.
_DIGESTS = {
    "face_detection_full_range_sparse.tflite": "2c3728e6da56f21e",
    "face_landmark.tflite": "1055cb9d4a9ca8b8",
}
_TYPES = {0: np.float32, 1: np.float16, 2: np.int32}
_INDEX_VECTORS = {1: tflite.Int32Vector, 2: tflite.Uint16Vector, 3: tflite.Uint8Vector}
_OPTIONS = {
    "conv_2d": tflite.Conv2DOptions,
    "depthwise_conv_2d": tflite.DepthwiseConv2DOptions,
    "add": tflite.AddOptions,
}


def installed_networks() -> Path | None:
    """Their folder, if a release of MediaPipe that holds them is installed."""
    package = importlib.util.find_spec("mediapipe")
    folder = package and package.origin and Path(package.origin).with_name("modules")
    return folder if folder and all(any(folder.glob(f"*/{name}")) for name in _DIGESTS) else None


def read_networks(folder: str | Path) -> tuple[Network, ...]:
    """BlazeFace and Face Mesh, from anywhere below the folder."""
    networks = []
    for name, digest in _DIGESTS.items():
        if (path := next(Path(folder).rglob(name), None)) is None:
            raise InputError(f"{folder}: the folder has no {name}, which comes with {RELEASE}")
        with reading(path, "network") as file:
            if not hashlib.sha256(data := file.read_bytes()).hexdigest().startswith(digest):
                raise InputError(f"this is not the file of {RELEASE}, or it is damaged")
        networks.append(_network(tflite.Model.GetRootAs(data)))
    return tuple(networks)


def _network(model: Any) -> Network:
    graph = model.Subgraphs(0)
    layers, slots, stored_as = [], {int(graph.Inputs(0)): 0}, {}
    for operator in map(graph.Operators, range(graph.OperatorsLength())):
        kind = tflite.opcode2name(model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode()).lower()
        inputs = [stored_as.get(each, each) for each in operator.InputsAsNumpy().tolist()]
        output = int(operator.Outputs(0))
        # Without the reshaping the outputs stay grids, so that any size of picture serves.
        if kind in ("dequantize", "densify", "reshape"):
            stored_as[output] = inputs[0]
            continue
        settings = {}
        if kind in _OPTIONS:
            options = _filled(_OPTIONS[kind], operator.BuiltinOptions())
            settings["relu"] = (
                options.FusedActivationFunction() == tflite.ActivationFunctionType.RELU
            )
            if kind != "add":
                settings["stride"] = options.StrideW()
                settings["same"] = options.Padding() == tflite.Padding.SAME
        constants = tuple(_constant(model, graph.Tensors(i)) for i in inputs if i not in slots)
        sources = tuple(slots[each] for each in inputs if each in slots)
        layers.append(Layer(kind, sources, constants, **settings))
        slots[output] = len(layers)
    outputs = (stored_as.get(each, each) for each in graph.OutputsAsNumpy().tolist())
    return Network(tuple(layers), tuple(slots[each] for each in outputs))


def _filled(kind: Any, table: Any) -> Any:
    record = kind()
    record.Init(table.Bytes, table.Pos)
    return record


def _constant(model: Any, tensor: Any) -> np.ndarray:
    shape, data = tensor.ShapeAsNumpy(), model.Buffers(tensor.Buffer()).DataAsNumpy()
    values = data.view(_TYPES[tensor.Type()])
    values = values.astype(np.promote_types(values.dtype, np.int16))  # Half floats become single.
    if sparsity := tensor.Sparsity():  # Only the last axis is compressed.
        last = sparsity.DimMetadata(len(shape) - 1)
        columns = _filled(_INDEX_VECTORS[last.ArrayIndicesType()], last.ArrayIndices())
        starts = _filled(_INDEX_VECTORS[last.ArraySegmentsType()], last.ArraySegments())
        rows = values, *(each.ValuesAsNumpy().astype(int) for each in (columns, starts))
        values = sparse.csr_array(rows, shape=(shape[:-1].prod(), shape[-1])).toarray()
    return values.reshape(shape)
