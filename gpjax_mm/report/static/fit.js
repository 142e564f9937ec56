// The views of a fitted surface.

const scene = readScene();
const fit = unpackMesh(scene.fit);
const target = unpackMesh(scene.target);

function coloured(mesh, { levels, scale }, caption) {
  return { layers: [{ ...mesh, levels: unpackFloats(levels) }], scale, caption };
}

const views = {
  distance: coloured(fit, scene.distance, "The fit, coloured by its distance to the target."),
  sd: coloured(fit, scene.sd, "The fit, coloured by the posterior sd of each point."),
  target: coloured(target, scene.targetDistance, "The target, coloured by its distance to the fit."),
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
