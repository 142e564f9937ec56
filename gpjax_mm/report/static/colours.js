// The colour bar. Its canvas is also the surface's texture, so the two cannot disagree.

class ColourBar {
  constructor(element) {
    this.element = element;
    this.canvas = element.querySelector("canvas");
    const context = this.canvas.getContext("2d");
    // Lightness rises evenly in a perceptual space: equal steps look equal, in greyscale too.
    for (let x = 0; x < this.canvas.width; x++) {
      const t = x / (this.canvas.width - 1);
      const chroma = 0.09 + 0.08 * t ** 3;
      context.fillStyle = `oklch(${0.4 + 0.53 * t} ${chroma} ${285 - 180 * t})`;
      context.fillRect(x, 0, 1, 1);
    }
  }

  show(scale) {
    this.element.hidden = !scale;
    const ticks = (scale?.labels ?? []).map((label, index, labels) => {
      const tick = document.createElement("span");
      tick.textContent = index === labels.length - 1 ? `≥ ${label}` : label;
      return tick;
    });
    this.element.querySelector(".ticks").replaceChildren(...ticks);
  }
}
