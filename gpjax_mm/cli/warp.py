"""`gpjax-mm warp`."""

from argparse import Namespace

from gpjax_mm.errors import UsageError
from gpjax_mm.io.volumes import read_header, read_warp
from gpjax_mm.workflows.paths import refuse_overwriting, require_writable
from gpjax_mm.workflows.volume.saved import Carrier


def run(options: Namespace) -> int:
    if options.grid and not options.inverse:
        raise UsageError("--grid needs --inverse")
    refuse_overwriting([options.displacement, options.source, options.grid], [options.output])
    require_writable(options.output.parent)
    warp, grid = read_warp(options.displacement), options.grid and read_header(options.grid).grid
    carry = Carrier(warp, options.inverse, grid, options.interpolation, options.space)
    carry(options.source, options.output)
    print(f"{options.output}: carried to the {'moving' if options.inverse else 'fixed'} image")
    return 0
