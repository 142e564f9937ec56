"""The best detection alone against full integration, as the share of false candidates grows.

Each false candidate is the true one, with its perfect maps, moved to a random part of the clutter.
All get random probabilities, so only the picture can tell them apart.
"""

import dataclasses

import numpy as np
from detection_data import IDS, TEST, TEST_BACKGROUNDS, error, example, rgb
from photo_data import ict_model

import gpjax_mm as mm
from gpjax_mm import detectors, photos
from gpjax_mm.detection.squares import Square, as_image

WIDTH, HEIGHT, HEAD, PICTURES = 1200, 600, 400, 12


def scene(seed):
    source, rng = example(TEST[seed]), np.random.default_rng(seed)
    picture = as_image(rgb(TEST_BACKGROUNDS[seed % len(TEST_BACKGROUNDS)])).resize((WIDTH, HEIGHT))
    corner = rng.integers(0, [WIDTH - HEAD, HEIGHT - HEAD])
    person, opacity = (as_image(x).resize((HEAD, HEAD)) for x in (source.pixels, source.opacity))
    picture.paste(person, tuple(corner.tolist()), opacity)
    return np.asarray(picture), corner + source.points * HEAD / len(source.pixels)


def with_false(true, count, rng):
    squares = [true.square]
    while len(squares) <= count:
        x, y = rng.uniform(100, [WIDTH - 100, HEIGHT - 100])
        if np.hypot(x - true.square.x, y - true.square.y) > true.square.side:
            squares.append(
                Square(x, y, true.square.side * rng.uniform(0.7, 1.4), rng.normal(0, 0.2))
            )
    return [detectors.Candidate(each, rng.uniform(0.5, 1), true.maps) for each in squares]


def main():
    mm.enable_compilation_cache()
    networks, fitter = detectors.face_networks(), photos.PhotoFitter(ict_model(), samples=0)
    rows = [networks.ids.index(name) for name in IDS]
    pictures = [(pixels, truth, networks(pixels)) for pixels, truth in map(scene, range(PICTURES))]
    print("false share | best detection right | posterior right | false ones listed as faces")
    for count in (0, 1, 3, 9):
        alone = whole = listed = 0
        for seed, (pixels, truth, found) in enumerate(pictures):
            candidates = with_false(
                found.candidates[0], count, np.random.default_rng([seed, count])
            )
            noisy = dataclasses.replace(found, candidates=candidates)
            fitter.detector = lambda pixels, noisy=noisy: noisy
            search = fitter.find(photos.Photo(pixels))
            best = max(candidates, key=lambda candidate: candidate.probability)
            alone += error(best.peaks()[rows], truth) < 0.05
            whole += error(fitter.fit_face(search).landmarks.select(IDS).points, truth) < 0.05
            listed += sum(face.candidate.square != candidates[0].square for face in search.faces)
        shares = f"{alone}/{PICTURES}", f"{whole}/{PICTURES}", f"{listed}/{count * PICTURES}"
        print(f"{count / (count + 1):.0%}", *shares, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
