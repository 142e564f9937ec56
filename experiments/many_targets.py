"""Compilations, time and memory of `fit_many` as the targets go by.

uv run python experiments/many_targets.py
"""

import resource
import time

import jax
import jax.random as jr
import numpy as np
from bones import print_table

import gpjax_mm as mm

CHECKPOINTS = (10, 100, 500, 1000)

if __name__ == "__main__":
    reference, _ = mm.example_bone()
    model = mm.generic_model(reference)
    template = mm.prepare_model(model)
    key, compilations = jr.key(0), []

    def count(event, seconds, **_):
        compilations.extend([seconds] * event.endswith("backend_compile_duration"))

    jax.monitoring.register_event_duration_secs_listener(count)

    def bone(index):
        """Of 1,280, 5,120 or 20,480 triangles."""
        return mm.example_bone(
            index, subdivisions=3 + index % 3, posed=True, mirrored=index % 2 == 0
        )

    targets = (bone(index)[0] for index in range(1, CHECKPOINTS[-1] + 1))
    rows, right, began = [], 0, None
    for index, fit in enumerate(mm.fit_many(template, targets, key, mirror=True, samples=0), 1):
        began = began or time.perf_counter()
        right += bool(fit.mirrored == (index % 2 == 0) and fit.noise < 0.5)
        if index in CHECKPOINTS:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            large = int(np.sum(np.array(compilations) > 1))
            rows.append([index, right, large, time.perf_counter() - began, peak])
    header = ["targets", "fitted right", "fits compiled", "seconds after the first", "peak GB"]
    print_table(header, rows)
