"""Dice, folds and time against Demons, SyN and elastix, on one thread.

compare.py runs it, with the fixed subject and then the moving ones as its arguments.
"""

import os
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from comparison import Row, record, timed
from volume_brains import brain, dice, path

import gpjax_mm as mm

os.environ.update(ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS="1", ANTS_RANDOM_SEED="1")
sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
scratch = tempfile.TemporaryDirectory()
FIELD = str(Path(scratch.name) / "field.nii.gz")


# Each method reads its files, and returns a function to time, which returns one to get the warp.
def ours(fixed, moving, **options):
    image, other = brain(fixed)[0], brain(moving)[0]

    def run():
        warp = mm.volumes.register(image, other, **options).warp
        return lambda: warp

    return run


def demons(fixed, moving):
    image, other = (sitk.ReadImage(path(each), sitk.sitkFloat32) for each in (fixed, moving))

    def run():
        matched, field = sitk.HistogramMatching(other, image, 1024, 7, True), None
        for shrink, sigma, steps in ((4, 4, 100), (2, 2, 50), (1, 0, 25)):
            small = [
                sitk.Shrink(sitk.SmoothingRecursiveGaussian(each, sigma), [shrink] * 3)
                if sigma
                else each
                for each in (image, matched)
            ]
            method = sitk.DiffeomorphicDemonsRegistrationFilter()
            method.SetNumberOfIterations(steps)
            method.SetStandardDeviations(1.0)
            start = [] if field is None else [sitk.Resample(field, small[0])]
            field = method.Execute(*small, *start)
        return lambda: sitk.WriteImage(field, FIELD) or mm.volumes.read_warp(FIELD)

    return run


def syn(fixed, moving, **options):
    import ants

    image, other = (ants.image_read(str(path(each))) for each in (fixed, moving))

    def run():
        prefix = f"{tempfile.mkdtemp(dir=scratch.name)}/"
        steps = ants.registration(image, other, outprefix=prefix, **options)["fwdtransforms"]
        return lambda: mm.volumes.read_warp(
            ants.apply_transforms(image, other, steps, compose=prefix)
        )

    return run


def elastix(fixed, moving):
    import itk

    image, other = (itk.imread(str(path(each)), itk.F) for each in (fixed, moving))
    settings = itk.ParameterObject.New()
    settings.AddParameterMap(settings.GetDefaultParameterMap("bspline"))
    method = itk.elastix_registration_method

    def run():
        _, found = method(image, other, parameter_object=settings, number_of_threads=1)

        def warp():
            field = itk.transformix_deformation_field(other, found, output_directory=scratch.name)
            itk.imwrite(field, FIELD)
            return mm.volumes.read_warp(FIELD)

        return warp

    return run


SYN_CC = {
    "type_of_transform": "SyNOnly",
    "initial_transform": "Identity",
    "syn_metric": "CC",
    "syn_sampling": 2,
    "reg_iterations": (40, 20, 10),
}
OURS = {"a brain registration": {}, "the same with `--quick`": {"quick": True}}
PEERS = {
    "ANTs SyN, cross-correlation": (syn, SYN_CC),
    "elastix B-spline": (elastix, {}),
    "ANTs SyN, default": (syn, {"type_of_transform": "SyN"}),
    "diffeomorphic Demons": (demons, {}),
}
METHOD = f"""CPU time and mean Dice of three [pairs of brains](volumes.md#figures) at 2 mm, without
reading; folded voxels are summed. The pairs come affinely aligned, and ours include the affine
search all the same. The peers are antspyx {version("antspyx")}, itk-elastix
{version("itk-elastix")} and SimpleITK {version("simpleitk")}, with the settings in
`experiments/volume_peers.py`."""


def measured(method, options, fixed, moving):
    finish, (_, seconds) = timed(method(fixed, moving, **options))
    warp, labels = finish(), brain(moving)[1]
    score = dice(brain(fixed)[1], labels, warp.resample(labels, "nearest"))
    return seconds, score, np.count_nonzero(warp.jacobian() <= 0)


def row(job, peer, results):
    both = [np.transpose([pair[name] for pair in results]) for name in (job, peer)]
    found = (f"Dice {scores.mean():.3f}, {folds.sum():.0f} folds" for _, scores, folds in both)
    return Row(job, peer, *(seconds.mean() for seconds, _, _ in both), *found)


if __name__ == "__main__":
    mm.enable_compilation_cache()
    fixed, *movings = sys.argv[1:]
    for options in OURS.values():
        ours(fixed, movings[0], **options)()  # Compiles.
    methods = {job: (ours, options) for job, options in OURS.items()} | PEERS
    # Pair by pair, so that a machine's drift reaches all methods.
    results = [{n: measured(*m, fixed, moving) for n, m in methods.items()} for moving in movings]
    # The default meets the slow peers, and the quick levels the fast ones.
    pairs = zip(np.repeat(list(OURS), 2).tolist(), PEERS, strict=True)
    record("volumes", [row(job, peer, results) for job, peer in pairs], METHOD)
