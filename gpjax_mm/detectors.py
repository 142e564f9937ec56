"""The public names for detectors."""

from gpjax_mm.detection.candidates import Candidate, Detections
from gpjax_mm.detection.examples import Example
from gpjax_mm.detection.squares import Square
from gpjax_mm.detection.training import train_detector
from gpjax_mm.io.detectors import read_detector, write_detector
from gpjax_mm.io.scans import Scan, read_scan
from gpjax_mm.likelihoods.photo.detection_maps import Rates
from gpjax_mm.likelihoods.photo.max_convolution import max_convolve
from gpjax_mm.workflows.detection.choice import face_forests, face_networks, load_detector
from gpjax_mm.workflows.detection.poses import detection_maps
from gpjax_mm.workflows.detection.renders import rendered_examples
from gpjax_mm.workflows.detection.scans import align_scan

__all__ = [
    "Candidate",
    "Detections",
    "Example",
    "Rates",
    "Scan",
    "Square",
    "align_scan",
    "detection_maps",
    "face_forests",
    "face_networks",
    "load_detector",
    "max_convolve",
    "read_detector",
    "read_scan",
    "rendered_examples",
    "train_detector",
    "write_detector",
]
