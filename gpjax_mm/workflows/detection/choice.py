"""The detectors that need no training, and the choice among them."""

import functools
from importlib.resources import files
from pathlib import Path

from gpjax_mm.detection.forest_detector import ForestDetector
from gpjax_mm.detection.network_detector import NetworkDetector
from gpjax_mm.errors import InputError
from gpjax_mm.io.detectors import read_detector
from gpjax_mm.io.networks import RELEASE, installed_networks, read_networks
from gpjax_mm.workflows.folders import digest
from gpjax_mm.workflows.inputs import Notify

FORESTS = Path(str(files("gpjax_mm.detection") / "shipped" / "face_forests.npz"))
_WITHOUT_NETWORKS = (
    f"faces are found by the forests, because {RELEASE} is not installed. Its networks find more "
    "turned and small faces; --detector takes a folder into which its wheel is unpacked"
)


@functools.cache
def face_forests() -> ForestDetector:
    """The forests that come with the package."""
    return read_detector(FORESTS)


@functools.cache
def face_networks(folder: str | Path | None = None) -> NetworkDetector:
    """MediaPipe's networks from a folder, or else from its installed package."""
    if (folder := folder or installed_networks()) is None:
        raise InputError(f"{RELEASE} is not installed; name a folder with its .tflite files")
    boxes, mesh = read_networks(folder)
    return NetworkDetector(boxes, mesh, face_forests())


def load_detector(choice: str | Path | None = None) -> ForestDetector | NetworkDetector:
    """A detector file, a folder with the networks, or "forests".

    The default is the networks where they are installed, and else the forests.
    """
    if choice is None:
        return face_networks() if installed_networks() else face_forests()
    if Path(choice).is_dir():
        return face_networks(choice)
    return face_forests() if str(choice) == "forests" else read_detector(choice)


def chosen_detector(
    choice: Path | None, notify: Notify
) -> tuple[ForestDetector | NetworkDetector, str]:
    """For a command: the detector, and a name for summaries that changes whenever it does."""
    detector = load_detector(choice)
    if isinstance(detector, NetworkDetector):
        return detector, "networks" if choice is None else f"networks {choice.resolve().name}"
    if choice is None:
        notify(_WITHOUT_NETWORKS)
    if choice is None or detector is face_forests():
        return detector, "forests"
    return detector, f"{choice.name} {digest(choice)[:12]}"
