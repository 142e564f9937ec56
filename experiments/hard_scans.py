"""Heads with hair and shoulders, skull pieces, thin walls, and carried landmarks.

    uv run python experiments/hard_scans.py [heads] [pieces] [walls] [landmarks]

Pictures go to experiments/output.
"""

import sys

import numpy as np
from bones import DATA, load_bones, print_table
from mesh_pictures import save_sheet
from photo_data import ict_model
from scipy.spatial.transform import Rotation

import gpjax_mm as mm
from gpjax_mm.likelihoods.pose import orientation
from gpjax_mm.models.procrustes import align

NOISES = {"Gaussian": mm.Normal, "mixture": mm.OutlierMixture, "Student-t": mm.StudentT}
NOISES["Geman-McClure"] = mm.GemanMcClure


def view_of(model, fit):
    """The turn that undoes the fit's pose."""
    a, b = (points - points.mean(axis=0) for points in (model.mean, fit.mesh.vertices))
    return Rotation.align_vectors(a, b)[0].as_matrix()


def heads(poses=5):
    """The default fit from random poses; then each noise model alone, from the same start."""
    model, table, panels = ict_model().shape, [], []
    fitter, (points, basis) = (
        mm.SurfaceFitter(model, partial=True, samples=0),
        model.at(model.landmarks.points),
    )
    for name in ("james", "humface", "dummyhead", "lee_perry_smith"):
        scan, file = mm.read_mesh(DATA / f"head_scans/{name}.ply"), DATA / f"head_scans/{name}.json"
        fit = fitter(scan)
        # Where nobody placed landmarks, the default fit's stand in.
        truth = mm.read_landmarks(file) if file.exists() else fit.landmarks
        rows = [model.landmarks.ids.index(name) for name in truth.ids]

        def error(found, rows=rows, truth=truth):
            return np.median(np.linalg.norm(found[rows] - truth.points, axis=1))

        turns = Rotation.random(poses, 0).as_matrix()
        errors = [
            error(fitter(scan.with_vertices(scan.vertices @ t)).landmarks.points @ t.T)
            for t in turns
        ]
        row = [name, f"{fit.summary['explained']:.0%}", np.median(errors), max(errors)]
        view, start = view_of(model, fit), mm.align_part(model, scan)
        panels += [("outliers", fit.target, fit.target_outlier, view)]
        panels += [("default: unobserved", fit.mesh, 1.0 - fit.fields["observed"], view)]
        for label, noise in NOISES.items():
            term = mm.surface(model, scan, partial=True, noise=noise(1.0))
            mode = mm.maximize(mm.prior(model) + term, start)
            matrix, centre = np.asarray(orientation(mode["rotation"], 1.0)), model.mesh().centre()
            found = (points + basis @ mode["shape"] - centre) @ matrix.T + centre
            row.append(error(np.asarray(found + mode["translation"])))
            mesh = model.reference.with_vertices(mm.posed_vertices(model, mode))
            if label in ("Gaussian", "mixture"):
                panels.append(
                    (
                        f"{label}: distance",
                        mesh,
                        mm.locate(scan, mesh.vertices).distances / 10,
                        view,
                    )
                )
        table.append(row)
    print_table(["", "explained", "default", "worst pose", *NOISES], table)
    credit = "Scans: menpo3d (BSD), Rvcg (GPL), Lee Perry-Smith (CC BY). Model: ICT-FaceKit (MIT)."
    save_sheet("heads.png", panels, 4, credit)


def pieces():
    model = mm.generic_model(mm.read_mesh(DATA / "skulls/human_skull.ply"))
    names = ("human_skull_face", "human_skull_base", "midface")
    targets = {name: mm.read_mesh(DATA / f"skulls/{name}.ply") for name in names}
    targets["face and base together"] = [targets[name] for name in names[:2]]
    fitter, table, panels = mm.SurfaceFitter(model, partial=True, samples=0), [], []
    for name, target in targets.items():
        fit = fitter(target)
        summary, seen = fit.summary, fit.fields["observed"]
        sds = np.median(fit.sd[seen]), np.median(fit.sd[~seen])
        shares = (f"{summary[key]:.0%}" for key in ("observed", "explained"))
        table.append([name, *shares, summary["mean_distance"], *sds, " ".join(summary["warnings"])])
        view = np.diag([1, -1, -1]) @ view_of(model, fit)
        panels += [
            (name, fit.target, fit.target_outlier, view),
            ("completed", fit.mesh, 1.0 - seen, view),
        ]
    print_table(["", "observed", "explained", "distance", "sd, seen", "sd, completed", ""], table)
    save_sheet("skull_pieces.png", panels, 4, "Arothron and Morpho (GPL-2).")


def small_skulls(count):
    """A cranium shrunk to 20 mm, and copies bent by random waves, which no model has seen."""
    skull = mm.simplify(mm.read_mesh(DATA / "skulls/human_skull.ply"), 50_000)
    skull, bent = skull.with_vertices((skull.vertices - skull.centre()) / 10), []
    for seed in range(count):
        rng, points = np.random.default_rng(seed), skull.vertices.copy()
        for length, height in ((7, 0.3), (3, 0.12), (1.5, 0.04)):
            waves = np.cos(
                skull.vertices @ rng.normal(size=(3, 30)) / length + rng.uniform(0, 7, 30)
            )
            points += height * waves @ rng.normal(size=(30, 3)) / 15**0.5
        bent.append(skull.with_vertices(points))
    return skull, bent


def walls():
    """A scan of the vault's outside, and a start at which the model's inner wall is the nearer."""
    skull, bent = small_skulls(8)
    model, errors, panels = mm.generic_model(skull), {"plain": [], "normal-aware": []}, []
    coarse, middles = mm.coarse_model(model), skull.vertices[skull.triangles].mean(axis=1)
    vault = skull.triangles[(middles[:, 1] < -5) & (np.vecdot(skull.area_vectors(), middles) > 0)]
    start = {"shape": np.zeros(model.rank), "rotation": np.zeros(3), "translation": [0, -0.8, 0]}
    for seed, whole in enumerate(bent):
        target = mm.Mesh(whole.vertices, vault)
        for name, detour in zip(errors, (0.0, 2.0), strict=True):
            noise = mm.OutlierMixture(0.2)
            term = mm.surface(coarse, target, partial=True, noise=noise, detour=detour)
            points = mm.posed_vertices(model, mm.maximize(mm.prior(model) + term, start))
            gaps = mm.locate(mm.Mesh(points, vault), target.vertices).distances
            errors[name].append(target.vertex_weights() @ gaps)
            panels += [(f"{name}: gap to 1 mm", target, gaps, np.eye(3)[[0, 2, 1]])] * (seed < 2)
    rows = [[name, np.median(gaps), max(gaps)] for name, gaps in errors.items()]
    print_table(["", "median gap to the outer wall", "worst"], rows)
    save_sheet("thin_walls.png", panels, 4, "Cranium: Arothron (GPL-2).")


def landmarks():
    def compare(name, fitter, known, cases):
        equal, rows = np.full(len(known), 1 / len(known)), []
        for mesh, truth, flip in cases:
            similar = align(known * [flip, 1, 1], truth, equal)
            offsets = similar - truth.mean(axis=0)
            similar = truth.mean(axis=0) + offsets * np.vdot(
                offsets, truth - truth.mean(axis=0)
            ) / np.sum(offsets**2)
            found = fitter(mesh).landmarks.points
            rows.append(
                [np.linalg.norm(points - truth, axis=1).mean() for points in (found, similar)]
            )
        ours, theirs = np.transpose(rows)
        return [name, np.median(ours), np.median(theirs), f"{np.sum(ours < theirs)} of {len(ours)}"]

    table = []
    for kind in ("femur", "hip"):
        reference, bones = load_bones(kind)
        fitter = mm.SurfaceFitter(
            mm.generic_model(reference.mesh, reference.landmarks), mirror=True, samples=0
        )
        cases = [
            (b.mesh, b.landmarks.points, 1 - 2 * (b.is_left != reference.is_left)) for b in bones
        ]
        table.append(compare(kind, fitter, reference.landmarks.points, cases))
    skull, bent = small_skulls(8)
    rows = np.random.default_rng(0).choice(len(skull.vertices), 50, replace=False)
    marks = mm.Landmarks(list(map(str, rows)), skull.vertices[rows])
    turns = Rotation.random(len(bent), 0).as_matrix()
    posed = [
        mesh.with_vertices(mesh.vertices @ turn) for mesh, turn in zip(bent, turns, strict=True)
    ]
    fitter = mm.SurfaceFitter(mm.generic_model(skull, marks), samples=0)
    table.append(
        compare("20 mm skull", fitter, marks.points, [(m, m.vertices[rows], 1) for m in posed])
    )
    print_table(["", "carried", "best similarity", "ours better"], table)


if __name__ == "__main__":
    mm.enable_compilation_cache()
    for study in sys.argv[1:] or ("heads", "pieces", "walls", "landmarks"):
        globals()[study]()
