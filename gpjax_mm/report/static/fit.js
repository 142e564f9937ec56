// The views of a fitted surface.

const scene = readScene();
const fit = unpackMesh(scene.fit);
const target = unpackMesh(scene.target);

function coloured(mesh, { levels, scale }, caption) {
  return { layers: [{ ...mesh, levels: unpackFloats(levels) }], scale, caption };
}

const shares = { top: 1, labels: ["0", "0.5", "1"] };
const views = {
  distance: coloured(fit, scene.distance, "The fit, coloured by its distance to the target."),
  sd: coloured(fit, scene.sd, "The fit, coloured by the posterior sd of each point."),
  target: coloured(target, scene.targetDistance, "The target, coloured by its distance to the fit."),
  observed: coloured(fit, { levels: scene.observed, scale: shares }, "The fit: 1 where the target shows it, and 0 where it is completed."),
  outlier: coloured(target, { levels: scene.outlier, scale: shares }, "The target, coloured by the probability that it is not the object."),
  deviation: coloured(fit, scene.deviation, "The healthy shape, coloured by how far the target departs from the model."),
  overlay: {
    layers: [{ ...fit, colour: [0.25, 0.5, 0.85, 1] }, { ...target, colour: [1, 0.66, 0.25, 0.75] }],
    caption: "The fit in blue and the target in orange. A fine patchwork means that they coincide.",
  },
};

// Both surfaces are framed, but a stray part of the target may not shrink the fit to a speck.
const [inner, outer] = [boundingBox(fit.positions), boundingBox(target.positions)];
const box = {
  low: inner.low.map((value, axis) => Math.max(value - 1, Math.min(value, outer.low[axis]))),
  high: inner.high.map((value, axis) => Math.min(value + 1, Math.max(value, outer.high[axis]))),
};

startViewer(box, (key) => ({ ...views[key], landmarks: scene.landmarks }));
