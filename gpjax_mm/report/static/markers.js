// Landmarks as HTML over the canvas: faint behind the surface, and labelled where there is room.

// A landmark may lie a little under the surface that it marks.
const BURIAL_ALLOWED = 0.03;

// The depth of the nearest surface over each of the points, all of them already projected.
function surfaceDepths(points, v, triangles) {
  const depths = new Float32Array(points.length / 3).fill(-Infinity);
  for (let t = 0; t < triangles.length; t += 3) {
    const a = 3 * triangles[t], b = 3 * triangles[t + 1], c = 3 * triangles[t + 2];
    const left = Math.min(v[a], v[b], v[c]), right = Math.max(v[a], v[b], v[c]);
    for (let k = 0; k < depths.length; k++) {
      const x = points[3 * k], y = points[3 * k + 1];
      if (x < left || x > right) continue;
      const wa = (v[b] - x) * (v[c + 1] - y) - (v[c] - x) * (v[b + 1] - y);
      const wb = (v[c] - x) * (v[a + 1] - y) - (v[a] - x) * (v[c + 1] - y);
      const wc = (v[a] - x) * (v[b + 1] - y) - (v[b] - x) * (v[a + 1] - y);
      if (Math.min(wa, wb, wc) < 0 && Math.max(wa, wb, wc) > 0) continue;
      const depth = (wa * v[a + 2] + wb * v[b + 2] + wc * v[c + 2]) / (wa + wb + wc);
      if (depth > depths[k]) depths[k] = depth;
    }
  }
  return depths;
}

function placeMarkers(container, camera, landmarks, surface) {
  const markers = [...container.children];
  const [width, height] = [container.clientWidth, container.clientHeight];
  const points = camera.project(landmarks);
  const depths = surfaceDepths(points, camera.project(surface.positions), surface.triangles);
  const allowance = BURIAL_ALLOWED * camera.pixelsPerUnit;
  const places = markers.map((marker, k) => ({
    marker,
    x: width / 2 + points[3 * k],
    y: height / 2 - points[3 * k + 1],
    behind: depths[k] > points[3 * k + 2] + allowance,
    size: [marker.firstChild.offsetWidth, marker.firstChild.offsetHeight],
  }));

  const taken = places.filter(({ behind }) => !behind).map(({ x, y }) => [x - 4, y - 4, 8, 8]);
  const isFree = ([x, y, w, h]) =>
    x >= 0 && y >= 0 && x + w <= width && y + h <= height &&
    !taken.some(([tx, ty, tw, th]) => x < tx + tw && tx < x + w && y < ty + th && ty < y + h);
  for (const { marker, x, y, behind, size: [w, h] } of places) {
    const sides = [[7, -h / 2], [-7 - w, -h / 2], [-w / 2, -7 - h], [-w / 2, 7]];
    const side = !behind && sides.find(([dx, dy]) => isFree([x + dx, y + dy, w, h]));
    marker.style.translate = `${x}px ${y}px`;
    marker.classList.toggle("behind", behind);
    marker.classList.toggle("labelled", Boolean(side));
    if (side) {
      taken.push([x + side[0], y + side[1], w, h]);
      marker.firstChild.style.translate = `${side[0]}px ${side[1]}px`;
    }
  }
}
