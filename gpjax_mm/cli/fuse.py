"""`gpjax-mm fuse`."""

from argparse import Namespace

from gpjax_mm.workflows.volume.saved import fuse_folders


def run(options: Namespace) -> int:
    labels, probability = fuse_folders(options.fixed, options.folders, options.output)
    print(f"{labels}: fused from {len(options.folders)} atlases; their agreement: {probability}")
    return 0
