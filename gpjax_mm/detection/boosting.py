"""Growing one forest with LightGBM, and laying its trees out as arrays."""

import importlib.util
from typing import Any

import numpy as np
from jaxtyping import Bool, Int, UInt8

from gpjax_mm.detection.forest import Forest
from gpjax_mm.errors import InputError

_SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.25,
    "max_bin": 31,
    "feature_fraction": 0.2,
    "lambda_l2": 2.0,
    "min_data_in_leaf": 8,
    "bin_construct_sample_cnt": 2000,
    "enable_bundle": False,
    "use_missing": False,
    "force_col_wise": True,
    "deterministic": True,
    "num_threads": 1,
    "verbosity": -1,
}


def require_lightgbm() -> None:
    if importlib.util.find_spec("lightgbm") is None:
        raise InputError('training needs LightGBM: install the extra "gpjax-mm[train]"')


def grow(
    features: Int[np.ndarray, "f 3"],
    values: UInt8[np.ndarray, "n f"],
    labels: Bool[np.ndarray, " n"],
    trees: int,
    depth: int,
) -> Forest:
    """`values` are the `features` as each sample has them."""
    import lightgbm

    settings = _SETTINGS | {"max_depth": depth, "num_leaves": 2**depth}
    samples = lightgbm.Dataset(values.astype(np.float32), labels.astype(np.float32))
    grown = lightgbm.train(settings, samples, trees).dump_model()["tree_info"]
    nodes = 2**depth - 1
    forest = Forest(
        np.zeros((len(grown), nodes, 3), np.int8),
        np.full((len(grown), nodes), 255, np.uint8),  # Below an early leaf, every way leads left.
        np.zeros((len(grown), nodes + 1), np.float16),
    )

    def place(tree: int, at: int, node: dict[str, Any]) -> None:
        if at >= nodes:
            forest.leaves[tree, at - nodes] = node["leaf_value"]
        elif "leaf_value" in node:
            place(tree, 2 * at + 1, node)
        else:
            forest.features[tree, at] = features[node["split_feature"]]
            forest.thresholds[tree, at] = int(node["threshold"])
            place(tree, 2 * at + 1, node["left_child"])
            place(tree, 2 * at + 2, node["right_child"])

    for tree, description in enumerate(grown):
        place(tree, 0, description["tree_structure"])
    return forest
