"""One comparison with a peer, as its script hands it to compare.py."""

import json
import time
from typing import NamedTuple

import numpy as np
from bones import OUTPUT

HEADER = ["job", "peer", "our s", "peer's s", "ratio", "our result", "peer's result"]


class Row(NamedTuple):
    """With `at_least`, the peer had not finished, and its time is a lower bound."""

    job: str
    peer: str
    our_seconds: float
    peer_seconds: float
    our_result: str = ""
    peer_result: str = ""
    at_least: bool = False

    def __str__(self):
        def rounded(value, digits):
            return f"{float(f'{value:.{digits}g}'):,g}"

        ratio, over = self.peer_seconds / self.our_seconds, "over " * self.at_least
        times = rounded(self.our_seconds, 2), over + rounded(self.peer_seconds, 2)
        shown = f"**{over}{rounded(ratio, 3 if 100 <= ratio < 1000 else 2)}x**"
        cells = self.job, self.peer, *times, shown, self.our_result, self.peer_result
        return f"| {' | '.join(cells)} |"


def timed(function, *args, **kwargs):
    """The result, and its wall and CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*args, **kwargs)
    return result, np.array([time.perf_counter() - wall, time.process_time() - cpu])


def record(name, rows, method):
    lines = list(map(str, rows))
    print(*lines, sep="\n", flush=True)
    OUTPUT.mkdir(exist_ok=True)
    (OUTPUT / f"{name}.json").write_text(json.dumps({"rows": lines, "method": method}))


def recorded(name):
    return json.loads((OUTPUT / f"{name}.json").read_text())
