// An orthographic camera, so that lengths compare across the picture. It works in CSS pixels from
// the middle of the canvas, with y up and z towards the viewer.

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

function boundingBox(positions) {
  const low = [Infinity, Infinity, Infinity];
  const high = low.map((value) => -value);
  positions.forEach((value, i) => {
    low[i % 3] = Math.min(low[i % 3], value);
    high[i % 3] = Math.max(high[i % 3], value);
  });
  return { low, high };
}

class Camera {
  constructor(canvas, { low, high }) {
    this.canvas = canvas;
    this.middle = low.map((value, axis) => (value + high[axis]) / 2);
    this.size = low.map((value, axis) => high[axis] - value);
    this.home();
  }

  home() {
    const upright = this.canvas.clientHeight > this.canvas.clientWidth;
    // Rows: the screen's right, up and towards in the scene, whose longest axis is x.
    this.axes = upright ? [[0, -1, 0], [1, 0, 0], [0, 0, 1]] : [[1, 0, 0], [0, 1, 0], [0, 0, 1]];
    this.framed = upright ? [this.size[1], this.size[0]] : this.size;
    this.pivot = [...this.middle];
    this.magnification = 1;
  }

  get pixelsPerUnit() {
    const { clientWidth, clientHeight } = this.canvas;
    const filling = Math.min(clientWidth / this.framed[0], clientHeight / this.framed[1]);
    return 0.88 * filling * this.magnification;
  }

  turn(right, up) {
    this.#turnTowardsViewer(0, right);
    this.#turnTowardsViewer(1, up);
  }

  #turnTowardsViewer(axis, pixels) {
    const [cos, sin] = [Math.cos(pixels / 120), Math.sin(pixels / 120)];
    const [side, towards] = [this.axes[axis], this.axes[2]];
    this.axes[axis] = side.map((value, i) => cos * value + sin * towards[i]);
    this.axes[2] = side.map((value, i) => cos * towards[i] - sin * value);
  }

  // The pivot stays in the middle of the canvas, so a detail that was zoomed into turns in place.
  pan(right, up) {
    const scale = this.pixelsPerUnit;
    this.pivot = this.pivot.map(
      (value, i) => value - (right * this.axes[0][i] + up * this.axes[1][i]) / scale,
    );
  }

  // The point at (x, y) stays where it is.
  zoom(factor, x = 0, y = 0) {
    this.pan(-x, -y);
    this.magnification = Math.min(60, Math.max(0.05, this.magnification * factor));
    this.pan(x, y);
  }

  project(positions) {
    const scale = this.pixelsPerUnit;
    const projected = new Float32Array(positions.length);
    this.axes.forEach((axis, row) => {
      const [x, y, z] = axis;
      const origin = dot(axis, this.pivot);
      for (let i = 0; i < positions.length; i += 3) {
        const along = x * positions[i] + y * positions[i + 1] + z * positions[i + 2];
        projected[i + row] = scale * (along - origin);
      }
    });
    return projected;
  }
}
