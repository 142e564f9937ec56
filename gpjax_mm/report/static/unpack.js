// The inverse of packing.py.

function unpackIntegers({ width, base64 }) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array }[width](bytes.buffer);
}

function unpackFloats(packed) {
  return new Float32Array(unpackIntegers(packed)).map((level) => packed.low + level * packed.step);
}

function unpackMesh({ positions, triangles }) {
  return { positions: unpackFloats(positions), triangles: new Uint32Array(unpackIntegers(triangles)) };
}

function readScene() {
  return JSON.parse(document.getElementById("scene").textContent);
}
