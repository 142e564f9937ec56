// Mouse, touch and keyboard, turned into moves of the camera.

const ARROWS = { ArrowLeft: [-20, 0], ArrowRight: [20, 0], ArrowUp: [0, 20], ArrowDown: [0, -20] };
const ZOOM_KEYS = { "+": 1.25, "=": 1.25, "-": 0.8 };

function attachControls(canvas, camera, moved) {
  const pointers = new Map();
  const place = (event) => [
    event.offsetX - canvas.clientWidth / 2,
    canvas.clientHeight / 2 - event.offsetY,
  ];
  const gap = (a, b) => Math.max(1, Math.hypot(a[0] - b[0], a[1] - b[1]));

  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, place(event));
  });
  for (const type of ["pointerup", "pointercancel"]) {
    canvas.addEventListener(type, (event) => pointers.delete(event.pointerId));
  }
  canvas.addEventListener("pointermove", (event) => {
    const before = pointers.get(event.pointerId);
    if (!before) return;
    const now = place(event);
    const [right, up] = [now[0] - before[0], now[1] - before[1]];
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (other) {
      camera.pan(right / 2, up / 2);
      const between = now.map((value, i) => (value + other[i]) / 2);
      camera.zoom(gap(now, other) / gap(before, other), ...between);
    } else if (event.shiftKey || event.buttons > 1) {
      camera.pan(right, up);
    } else {
      camera.turn(right, up);
    }
    pointers.set(event.pointerId, now);
    moved();
  });
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    camera.zoom(Math.exp(-event.deltaY / 500), ...place(event));
    moved();
  }, { passive: false });
  canvas.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ARROWS) camera[event.shiftKey ? "pan" : "turn"](...ARROWS[event.key]);
    else if (event.key in ZOOM_KEYS) camera.zoom(ZOOM_KEYS[event.key]);
    else return;
    event.preventDefault();
    moved();
  });
}
