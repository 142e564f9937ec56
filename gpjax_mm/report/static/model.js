// A shape that follows its sliders. Each mode lists the vertices' vectors and then the landmarks'.

const scene = readScene();
const mean = unpackMesh(scene.mean);
const modes = scene.modes.map(unpackFloats);
const sdLevels = unpackFloats(scene.sd.levels);
const panel = document.getElementById("modes");
const sliders = [...panel.querySelectorAll("input")];

function displacements() {
  const sum = new Float32Array(mean.positions.length + scene.landmarks.length);
  modes.forEach((mode, index) => {
    const coefficient = sliders[index].valueAsNumber;
    if (coefficient) for (let i = 0; i < sum.length; i++) sum[i] += coefficient * mode[i];
  });
  return sum;
}

const colourings = {
  displacement(moves) {
    const scale = scene.displacementScale;
    const length = (i) => scene.radius * Math.hypot(moves[i], moves[i + 1], moves[i + 2]);
    const levels = sdLevels.map((_, vertex) => length(3 * vertex) / scale.top);
    return { levels, scale, caption: "Distance from the mean shape, in the model's units." };
  },
  sd: () => ({
    levels: sdLevels,
    scale: scene.sd.scale,
    caption: "How far each point strays over all modes (root mean square), in the model's units.",
  }),
  plain: () => ({ colour: [0.9, 0.85, 0.74, 1], caption: "The shape alone." }),
};

function describe(key) {
  const moves = displacements();
  const { levels, colour, scale, caption } = colourings[key](moves);
  const positions = mean.positions.map((value, i) => value + moves[i]);
  const landmarks = scene.landmarks.map((value, i) => value + moves[positions.length + i]);
  return { layers: [{ ...mean, positions, levels, colour }], landmarks, scale, caption };
}

// Leave room for the shape to grow.
const { low, high } = boundingBox(mean.positions);
const box = { low: low.map((value) => value - 0.15), high: high.map((value) => value + 0.15) };
const refresh = startViewer(box, describe);

function showValue(slider) {
  slider.nextElementSibling.value = slider.valueAsNumber.toFixed(2);
}

function setSliders(nextValue) {
  for (const slider of sliders) {
    slider.value = nextValue();
    showValue(slider);
  }
  refresh();
}

function standardNormal() {
  return Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
}

panel.addEventListener("input", (event) => {
  showValue(event.target);
  refresh();
});
panel.querySelector("[name=random]").addEventListener("click", () => setSliders(standardNormal));
panel.querySelector("[name=reset]").addEventListener("click", () => setSliders(() => 0));
sliders.forEach(showValue);
