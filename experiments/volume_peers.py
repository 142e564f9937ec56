"""Dice, folds and time against Demons, SyN and elastix, on one thread.

taskset -c 0 uv run --with antspyx --with itk-elastix experiments/volume_peers.py 1000 1001 1002

The first subject is the fixed one. Times leave out imports, reading, compiling and scoring.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from volume_brains import brain, dice, path

import gpjax_mm as mm

os.environ.update(ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS="1", ANTS_RANDOM_SEED="1")
sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
scratch = tempfile.TemporaryDirectory()
FIELD = str(Path(scratch.name) / "field.nii.gz")


# Each method reads its files, and returns a function to time, which returns one to get the warp.
def ours(fixed, moving, uncertain=False, **options):
    (image, _), (other, labels) = brain(fixed), brain(moving)

    def run():
        registration = mm.volumes.register(image, other, **options)
        warp = registration.warp
        if uncertain:
            spread = mm.volumes.uncertainty(registration)
            spread.sd(), spread.transfer(labels).confidence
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
METHODS = {
    "default": (ours, {}),
    "default+uncertainty": (ours, {"uncertain": True}),
    "quick": (ours, {"quick": True}),
    "dense": (ours, {"quick": True, "rank": 400}),
    "demons": (demons, {}),
    "syn": (syn, {"type_of_transform": "SyN"}),
    "syn-cc": (syn, SYN_CC),
    "elastix": (elastix, {}),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("fixed")
parser.add_argument("moving", nargs="+")
parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
arguments = parser.parse_args()
mm.enable_compilation_cache()
for name in arguments.methods:
    method, options = METHODS[name]
    if method is ours:
        ours(arguments.fixed, arguments.moving[0], **options)()
    for moving in arguments.moving:
        run = method(arguments.fixed, moving, **options)
        cpu, wall = time.process_time(), time.perf_counter()
        finish = run()
        cpu, wall, warp = time.process_time() - cpu, time.perf_counter() - wall, finish()
        labels = brain(moving)[1]
        score = dice(brain(arguments.fixed)[1], labels, warp.resample(labels, "nearest"))
        print(
            f"{name:20} {moving}: Dice {score:.4f}, {cpu:.2f} CPU s, {wall:.2f} s, "
            f"{np.count_nonzero(warp.jacobian() <= 0)} folded voxels",
            flush=True,
        )
