// Brings the markup of viewer.html to life. `describe(key)` gives the chosen view as
// { layers, landmarks, caption, scale }. Returns a function to call when that answer has changed.

function startViewer(box, describe) {
  const root = document.getElementById("viewer");
  const canvas = root.querySelector(".stage canvas");
  // The buffer is kept so that the picture survives printing.
  const gl = canvas.getContext("webgl2", { preserveDrawingBuffer: true });
  if (!gl) {
    for (const part of root.children) part.hidden = !part.matches(".no-webgl");
    return () => {};
  }
  const markers = root.querySelector(".markers");
  const showLandmarks = root.querySelector("[name=landmarks]");
  const colourBar = new ColourBar(root.querySelector(".colour-bar"));
  const camera = new Camera(canvas, box);
  let renderer = new Renderer(gl, colourBar.canvas);
  let view = null;
  let frame = 0;

  function draw() {
    if (!view) {
      view = describe(root.querySelector("[name=view]:checked").value);
      renderer.setLayers(view.layers);
      colourBar.show(view.scale);
      root.querySelector(".caption").textContent = view.caption;
    }
    renderer.draw(camera);
    markers.hidden = !showLandmarks.checked || !view.landmarks.length;
    if (!markers.hidden) placeMarkers(markers, camera, view.landmarks, view.layers[0]);
  }

  function redraw() {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(draw);
  }

  function refresh() {
    view = null;
    redraw();
  }

  attachControls(canvas, camera, redraw);
  root.addEventListener("change", refresh);
  root.querySelector("[name=home]").addEventListener("click", () => {
    camera.home();
    redraw();
  });
  // A browser takes contexts away when many reports are open, and returns them only if asked.
  canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
  canvas.addEventListener("webglcontextrestored", () => {
    renderer = new Renderer(gl, colourBar.canvas);
    refresh();
  });
  new ResizeObserver(redraw).observe(canvas);
  draw();
  return refresh;
}
