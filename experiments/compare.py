"""Repeat every comparison with a peer, and write docs/peers.md. It takes 45 minutes on Linux.

    uv run --group experiments experiments/compare.py [NAME...]

With names, only those are repeated, and the others keep their last results.
"""

import os
import queue
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

from comparison import HEADER, recorded

HERE = Path(__file__).parent
PYTHON = [sys.executable]
# These two hold NumPy back, so they get an environment of their own.
WITH_REGISTRARS = ["uv", "run", "--with", "antspyx", "--with", "itk-elastix", "python"]
COMMANDS = {
    "bones": [*PYTHON, "map_fits.py"],
    "fragments": [*PYTHON, "fragments.py", "peer"],
    "samplers": [*PYTHON, "samplers.py"],
    "models": [*PYTHON, "model_building.py", "speed"],
    "photographs": [*PYTHON, "photo_speed.py"],
    "volumes": [*WITH_REGISTRARS, "volume_peers.py", "1000", "1001", "1002", "1003"],
}
ON_ONE_CORE = ("samplers", "volumes", "photographs")
PREFACE = """\
`uv run --group experiments experiments/compare.py` measures this table and writes this page. Each
row's two sides ran in one process, warm, on {cores} cores of an {processor}, with Python {python}
and JAX {jax} in float32. Samplers, photographs and volumes ran on one core each, two at a time, and
the others alone. Lengths are millimetres. [Speed and accuracy](performance.md) has the data and the
whole commands' times."""


def measure(names):
    free = queue.SimpleQueue()
    for core in sorted(os.sched_getaffinity(0))[:2]:
        free.put(core)

    def on_one_core(name):
        core = free.get()
        try:
            subprocess.run(["taskset", "-c", str(core), *COMMANDS[name]], cwd=HERE, check=True)
        finally:
            free.put(core)

    with ThreadPoolExecutor(free.qsize()) as pool:
        list(pool.map(on_one_core, [name for name in ON_ONE_CORE if name in names]))
    for name in names:
        if name not in ON_ONE_CORE:
            subprocess.run(COMMANDS[name], cwd=HERE, check=True)


def page():
    def paragraph(text):
        return textwrap.fill(" ".join(text.split()), 100, break_on_hyphens=False)

    results = {name: recorded(name) for name in COMMANDS}
    processor = Path("/proc/cpuinfo").read_text().partition("model name\t: ")[2].splitlines()[0]
    machine = {"cores": len(os.sched_getaffinity(0)), "processor": processor}
    preface = PREFACE.format(**machine, python=sys.version.split()[0], jax=version("jax"))
    table = [f"| {' | '.join(HEADER)} |", "|---" * len(HEADER) + "|"]
    table += [row for result in results.values() for row in result["rows"]]
    methods = [paragraph(f"**{name.title()}.** {r['method']}") for name, r in results.items()]
    parts = "# Beside the peers", paragraph(preface), "\n".join(table), "## Methods", *methods
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    measure(sys.argv[1:] or list(COMMANDS))
    (HERE.parent / "docs/peers.md").write_text(page())
