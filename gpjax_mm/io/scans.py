"""Scans with their colours: at the vertices, or in a texture."""

import re
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np
from jaxtyping import Float, Int, Real
from scipy.spatial import KDTree

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.locate import locate
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.files import reading
from gpjax_mm.io.images import IMAGE_SUFFIXES, read_image
from gpjax_mm.io.limits import MAX_TEXT_BYTES
from gpjax_mm.io.meshes import read_mesh, read_vertex_colours

_NAMES_A_TEXTURE = re.compile(rb"^[ \t]*(mtllib|comment[ \t]+TextureFile)\s", re.MULTILINE | re.I)


@dataclass(frozen=True)
class Scan:
    """`colours` run from 0 to 1. `uv` places each triangle's corners in `texture`, with v up."""

    mesh: Mesh
    colours: Float[np.ndarray, "n 3"] | None = None
    uv: Float[np.ndarray, "m 3 2"] | None = None
    texture: Real[np.ndarray, "height width 3"] | None = None

    def __post_init__(self) -> None:
        if self.colours is not None and self.colours.shape != self.mesh.vertices.shape:
            raise InputError(f"{len(self.mesh.vertices)} vertices need a colour each")
        if (self.uv is None) != (self.texture is None):
            raise InputError("a texture and its `uv` must be given together")
        if self.uv is not None and self.uv.shape != (wanted := (len(self.mesh.triangles), 3, 2)):
            raise InputError(f"the texture's coordinates have shape {self.uv.shape}, not {wanted}")
        if self.uv is not None and not np.isfinite(self.uv).all():
            raise InputError("the texture's coordinates hold NaN or infinite values")

    @property
    def is_coloured(self) -> bool:
        return self.colours is not None or self.texture is not None

    def colours_at(
        self, triangle: Int[np.ndarray, " q"], weights: Float[np.ndarray, "q 3"]
    ) -> Float[np.ndarray, "q 3"]:
        """At barycentric places in triangles of a coloured scan."""
        if self.texture is None or self.uv is None:
            assert self.colours is not None
            return np.einsum("qk,qkd->qd", weights, self.colours[self.mesh.triangles[triangle]])
        u, v = np.nan_to_num(np.einsum("qk,qkd->dq", weights, self.uv[triangle]))
        shares = np.stack([1 - v, u], axis=1)
        # A texture repeats, but its own far edge is not yet the next one's near edge.
        shares = np.where(np.abs(shares - 0.5) > 0.501, shares % 1, shares.clip(0, 1))
        texels = self.texture[*(shares * np.subtract(self.texture.shape[:2], 0.01)).astype(int).T]
        return texels / (255 if texels.dtype == np.uint8 else 1)

    def colours_near(self, points: Float[np.ndarray, "q 3"]) -> Float[np.ndarray, "q 3"]:
        """At the closest point of a coloured scan to each of these."""
        if self.colours is not None and self.texture is None:
            if np.array_equal(points, self.mesh.vertices):
                return self.colours
            if not len(self.mesh.triangles):
                return self.colours[KDTree(self.mesh.vertices).query(points)[1]]
        return self.colours_at(*locate(self.mesh, points)[:2])


def read_scan(path: str | Path, mesh: Mesh | None = None) -> Scan:
    """The file's surface with whatever colours it has. Give `mesh` if it was read already.

    A texture is the one that an OBJ or PLY file names, or else `<stem>_texture.jpg` with
    `<stem>_triangle_uv.npy`. With the first kind, vertices are split at the texture's seams.
    """
    path = Path(path)
    mesh = read_mesh(path) if mesh is None else mesh
    if (scan := _with_named_texture(path) or _with_texture_beside(path, mesh)) is not None:
        return scan
    colours = read_vertex_colours(path)
    # Many programs give a bare mesh one colour all over.
    return Scan(mesh, colours if colours is not None and np.ptp(colours, axis=0).any() else None)


def _with_texture_beside(path: Path, mesh: Mesh) -> Scan | None:
    table = path.with_name(f"{path.stem}_triangle_uv.npy")
    pictures = (path.with_name(f"{path.stem}_texture{suffix}") for suffix in IMAGE_SUFFIXES)
    if not table.is_file() or (picture := next(filter(Path.is_file, pictures), None)) is None:
        return None
    texture = read_image(picture).pixels
    with reading(table, "table of texture coordinates") as file:
        return Scan(mesh, uv=np.array(np.lib.format.open_memmap(file, "r"), float), texture=texture)


@dataclass(frozen=True)
class _Assets:
    """What a scan may name: materials and pictures, in its own folder or below it.

    trimesh takes an error here for a missing texture.
    """

    folder: Path

    def get(self, name: str) -> bytes:
        root, given = self.folder.resolve(), PureWindowsPath(name.strip())
        # A path from the machine that made the scan stands for the file of that name beside it.
        for path in ((root / each).resolve() for each in (given.as_posix(), given.name)):
            if path.is_relative_to(root) and path.is_file():
                if path.suffix.lower() == ".mtl":
                    with reading(path, "material file", MAX_TEXT_BYTES):
                        return path.read_bytes()
                read_image(path)  # Holds it to our formats and size.
                return path.read_bytes()
        raise FileNotFoundError(name)

    __getitem__ = get


def _with_named_texture(path: Path) -> Scan | None:
    if path.suffix.lower() not in (".obj", ".ply"):
        return None
    with reading(path, "textured mesh") as file:
        if not _NAMES_A_TEXTURE.search(file.read_bytes()):
            return None
        import trimesh

        loaded = trimesh.load_mesh(file, process=False, resolver=_Assets(file.parent))
        uv, material = (getattr(loaded.visual, name, None) for name in ("uv", "material"))
        image = getattr(material, "image", None) or getattr(material, "baseColorTexture", None)
        # A tiny picture stands in for a texture whose file is missing.
        if uv is None or image is None or min(image.size) <= 2:
            return None
        texture = np.asarray(image.convert("RGB"))
        return Scan(Mesh(loaded.vertices, loaded.faces), uv=uv[loaded.faces], texture=texture)
