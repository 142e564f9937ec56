"""The maps of hair and occluders: against synthetic ones, on real photographs, and their time."""

import time
from pathlib import Path

import numpy as np
from detection_data import DATA, OTHER_CAMERAS, TEST, TEST_BACKGROUNDS, example, rgb
from PIL import Image

from gpjax_mm import detectors
from gpjax_mm.detection.candidates import COVER_SPAN
from gpjax_mm.detection.examples import upright, varied
from gpjax_mm.detection.squares import Square, as_image
from gpjax_mm.workflows.parallel import single_threaded_blas

OUTPUT = Path(__file__).parent / "output"
forests, networks = detectors.face_forests(), detectors.face_networks()
scenery, rng = [as_image(rgb(path)) for path in TEST_BACKGROUNDS], np.random.default_rng(0)

counts = {"hair": np.zeros(3), "occluder": np.zeros(3)}
for source in (upright(example(path), forests.layout) for path in TEST):
    for variant in (varied(source, scenery, rng, hairy=True) for _ in range(4)):
        square = Square.matching(forests.layout, variant.points)
        maps = forests.cover_maps(variant.image, square)
        labels = np.asarray(square.grown(COVER_SPAN).cut(variant.labels, len(maps["hair"]))) / 255
        for layer, name in enumerate(counts):
            known = (labels[..., 2] > 0.8) & (np.abs(labels[..., layer] - 0.5) > 0.25)
            true, found = labels[known, layer] > 0.5, maps[name][known] > 0.5
            counts[name] += (true & found).sum(), found.sum(), true.sum()
for name, (both, found, true) in counts.items():
    print(f"{name}: precision {both / found:.2f}, recall {both / true:.2f}")

shown = [*TEST[:4], OTHER_CAMERAS[0], DATA / "face_photos/astronaut.png"]
sheet = Image.new("RGB", (150 * len(shown), 300))
for column, pixels in enumerate(map(rgb, shown)):
    candidate = networks(pixels).candidates[0]
    crop = candidate.square.grown(COVER_SPAN).cut(as_image(pixels), 150)
    sheet.paste(crop, (150 * column, 0))
    sheet.paste(as_image(candidate.hair).resize((150, 150)), (150 * column, 150))
OUTPUT.mkdir(exist_ok=True)
sheet.save(OUTPUT / "detection-hair.jpg", quality=85)

pictures = {
    "0.5 MP": rgb(TEST[0]),
    "49 MP": np.asarray(as_image(rgb(TEST[0])).resize((7000, 7000))),
}
pictures["no face"] = rgb(TEST_BACKGROUNDS[0])
with single_threaded_blas():
    for name, detector in {"networks": networks, "forests": forests}.items():
        for kind, pixels in pictures.items():
            seconds = []
            for _ in range(3):
                began = time.perf_counter()
                detector(pixels)
                seconds.append(time.perf_counter() - began)
            print(f"{name}, {kind}: {np.median(seconds):.2f} s")
