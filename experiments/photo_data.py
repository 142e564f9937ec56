"""Face models and pictures with known answers, from the folder that GPJAX_MM_DATA names."""

import functools
import os
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

import gpjax_mm as mm
from gpjax_mm import photos
from gpjax_mm.geometry.locate import locate
from gpjax_mm.geometry.topology import welded
from gpjax_mm.models import anatomy
from gpjax_mm.rendering.render import fragments, vertex_normals

DATA = Path(os.environ["GPJAX_MM_DATA"]) / "data"
BACKGROUNDS = sorted((DATA / "backgrounds").glob("*.jpg"))
SCANS = ("james", "lee_perry_smith")
FIVE = ("36", "45", "33", "48", "54")
SIZE = 512
# The landmarks that can be seen from the front, and from a turn that hides the left side.
FRONT, SIDE = ("36", "45", "30", "48", "54"), ("36", "27", "30", "48", "8")


@functools.cache
def ict_model(kind="full"):
    """ICT-FaceKit: "full" with expressions, "identity" without, or its mean made "generic"."""
    ict = np.load(DATA / "ict_face/ict_face.npz")
    mean = mm.Mesh(ict["mean"], ict["triangles"])
    landmarks = mm.read_landmarks(DATA / "ict_face/mean.json")
    if kind == "generic":
        return photos.FaceModel(mm.generic_model(mean, landmarks))
    identity, blends = (
        np.float32(ict[f"{name}_modes"]).transpose(1, 2, 0) for name in ("identity", "expression")
    )
    expression = mm.LowRankGP(mean, 0 * mean.vertices, 0.2 * blends).truncate(30)
    shape = mm.LowRankGP(mean, mean.vertices, identity, landmarks)
    return photos.FaceModel(shape, expression if kind == "full" else None)


class Head(NamedTuple):
    """A scan in the model's frame, and the model's vertices and landmarks on it."""

    mesh: mm.Mesh
    uv: np.ndarray
    texture: np.ndarray
    truth: np.ndarray
    landmarks: mm.Landmarks


@functools.cache
def inner_face():
    """Area weights of the model's vertices between brows and chin."""
    shape = ict_model().shape
    frame = anatomy.upright_frame(
        shape.reference, anatomy.understood(shape.landmarks.ids, shape.landmarks.points)
    )
    inner = anatomy.regions(frame.enter(shape.mean))["inner"] > 0.5
    areas = shape.reference.vertex_areas() * inner
    return areas / areas.sum()


@functools.cache
def head(name):
    """The truth is a point-to-plane registration of the identity model to the scan."""
    folder, shape = DATA / "head_scans", ict_model().shape
    scan, rows = mm.read_mesh(folder / f"{name}.ply"), np.load(DATA / "ict_face/ict_face.npz")
    rows, points, clicked = rows["landmarks68"], scan.vertices, None
    if (folder / f"{name}.json").exists():
        clicked = mm.read_landmarks(folder / f"{name}.json").select(shape.landmarks.ids).points
        here, there = clicked[17:], shape.mean[rows[17:]]
        turn = Rotation.align_vectors(there - there.mean(0), here - here.mean(0))[0]
        points, clicked = (turn.apply(x - here.mean(0)) + there.mean(0) for x in (points, clicked))
    else:  # It stands upright, so the tips of the noses are enough.
        points = points - points[points[:, 2].argmax()] + shape.mean[rows[30]]
    used = np.flatnonzero(inner_face())[::3]
    coefficients = np.zeros(shape.rank)
    for sd in np.geomspace(30, 1.5, 20):
        current, now = shape.values(coefficients)[used], scan.with_vertices(points)
        triangle, _, closest, gaps = locate(now, current)
        normals = now.area_vectors()[triangle]
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        weights = np.sqrt(1000 * inner_face()[used] / (1 + (gaps / (2 + sd / 2)) ** 2)) / sd
        bends = np.einsum("nd,ndr->nr", normals, shape.basis[used])
        design = np.hstack([bends, -np.cross(closest, normals), -normals]) * weights[:, None]
        wanted = np.r_[weights * np.sum(normals * (closest - current), axis=1), -coefficients]
        step = np.linalg.lstsq(np.vstack([design, np.eye(shape.rank, shape.rank + 6)]), wanted)[0]
        coefficients += step[:-6]
        turn = Rotation.from_rotvec(step[-6:-3])
        points, clicked = (
            None if x is None else turn.apply(x) + step[-3:] for x in (points, clicked)
        )
    truth = shape.values(coefficients)
    texture = np.asarray(Image.open(folder / f"{name}_texture.jpg").convert("RGB")) / 255
    landmarks = mm.Landmarks(shape.landmarks.ids, truth[rows] if clicked is None else clicked)
    uv = np.load(folder / f"{name}_triangle_uv.npy")
    return Head(scan.with_vertices(points), uv, texture, truth, landmarks)


class Shot(NamedTuple):
    """`angles` are yaw, pitch and roll; `face` is where the inner face is, covered or not."""

    photo: photos.Photo
    clicked: mm.Landmarks
    angles: np.ndarray
    truth: np.ndarray
    landmarks: mm.Landmarks
    face: np.ndarray
    covered: np.ndarray


def backdrop(rng):
    image = Image.open(rng.choice(BACKGROUNDS)).convert("RGB")
    side = min(image.size)
    left = rng.integers(image.width - side + 1)
    return np.asarray(image.resize((SIZE, SIZE), box=(left, 0, left + side, side))) / 255


_fragments = jax.jit(fragments, static_argnums=3)


def shoot(subject, yaw, seed, *, distance=None, covered=0.0):
    """The scan under a random lamp, over a real background, with a patch of another over it."""
    rng = np.random.default_rng([seed, round(yaw) % 360])
    angles = np.array([yaw, rng.uniform(-10, 10), rng.uniform(-10, 10)])
    turn = Rotation.from_euler("xyz", angles[[1, 0, 2]], degrees=True).as_matrix()
    distance = distance or rng.uniform(500, 2000)
    shift = np.array([*rng.uniform(-15, 15, 2), -distance]) - turn @ [0, 0, 70]
    camera = photos.Camera(turn, shift, rng.uniform(1.2, 1.6) * distance, np.full(2, SIZE / 2))
    mesh = subject.mesh
    corners = mesh.vertices[mesh.triangles].reshape(-1, 3)
    loose = np.arange(len(corners)).reshape(-1, 3)
    seen = jax.device_get(_fragments(corners, loose, camera.cropped(0, 0.5), (2 * SIZE,) * 2))
    joined = welded(mesh).triangles
    normals = np.asarray(vertex_normals(jax.numpy.asarray(mesh.vertices), joined))[joined.ravel()]
    u, v = seen.interpolate(subject.uv.reshape(-1, 2)).transpose(2, 0, 1)
    height, width, _ = subject.texture.shape
    texels = ((1 - v) * height).astype(int).clip(0, height - 1), (u * width).astype(int) % width
    lamp = np.array([rng.uniform(-0.9, 0.9), rng.uniform(0, 0.8), 1])
    lit = (seen.interpolate(normals) @ (turn.T @ lamp / np.linalg.norm(lamp))).clip(0)
    colours = subject.texture[texels] * (0.45 + 0.65 * lit[..., None]) * rng.uniform(0.9, 1.1, 3)

    def halved(values):
        return values.reshape(SIZE, 2, SIZE, 2, -1).mean(axis=(1, 3))

    hit = np.isfinite(seen.depth)[..., None]
    image = halved(colours * hit) + (1 - halved(hit)) * backdrop(rng)
    model = jax.device_get(
        _fragments(subject.truth, ict_model().shape.reference.triangles, camera, (SIZE,) * 2)
    )
    face = ndimage.binary_fill_holes(
        model.front & (model.interpolate(1.0 * (inner_face() > 0)) > 0.5)
    )
    noise, clicks = 0.01 * rng.standard_normal(image.shape), rng.standard_normal((5, 2))
    patch = np.zeros_like(face)
    if covered:
        (y, x), angle = np.indices(face.shape), rng.uniform(0, 2 * np.pi)
        centre = np.array([x[face].mean(), y[face].mean()])
        centre += (
            rng.uniform(0.3, 0.7) * face.sum() ** 0.5 * np.array([np.cos(angle), np.sin(angle)])
        )
        reach = np.hypot((x - centre[0]) * rng.uniform(0.6, 1.6), y - centre[1])
        patch = reach < np.quantile(reach[face], covered)
        image = np.where(patch[..., None], backdrop(rng), image)
    landmarks = mm.Landmarks(subject.landmarks.ids, camera.project(subject.landmarks.points))
    given = FRONT if yaw < 40 else SIDE
    clicked = mm.Landmarks(given, landmarks.select(given).points + 2 * clicks)
    photo = photos.Photo(np.float32(image + noise).clip(0, 1))
    return Shot(photo, clicked, angles, subject.truth, landmarks, face, patch)


def aligned(vertices, truth):
    """By the similarity transform that is best for the inner face: a picture has no scale."""
    weights = inner_face()
    a, b = (points - weights @ points for points in (vertices, truth))
    a = Rotation.align_vectors(b, a, weights)[0].apply(a)
    scale = (weights @ np.sum(a * b, axis=1)) / (weights @ np.sum(a * a, axis=1))
    return scale * a + weights @ truth


def shape_error(vertices, truth):
    """Root mean square over the inner face, in millimetres."""
    return np.sqrt(inner_face() @ np.sum((aligned(vertices, truth) - truth) ** 2, axis=1))
