// Draws layers with WebGL 2. A layer is { positions, triangles } with either `levels`, each
// vertex's place on the colour bar, or one `colour` as RGBA.

const VERTEX_SHADER = `#version 300 es
in vec3 position, normal;
in float level;
uniform mat3 rotation;
uniform vec3 pivot, scale;
out mat3 normalProduct;
out vec3 viewPosition;
out float vertexLevel;
void main() {
  // Unlike a normal, this is the same for either winding, so it is safe to interpolate.
  normalProduct = outerProduct(rotation * normal, rotation * normal);
  viewPosition = rotation * (position - pivot);
  vertexLevel = level;
  gl_Position = vec4(scale * viewPosition, 1.0);
}`;

const FRAGMENT_SHADER = `#version 300 es
precision highp float;
in mat3 normalProduct;
in vec3 viewPosition;
in float vertexLevel;
uniform sampler2D colourBar;
uniform vec4 colour;
uniform bool byLevel;
out vec4 pixel;
void main() {
  // Whichever side is seen is lit, since a file's winding cannot be trusted.
  vec3 facing = normalize(cross(dFdx(viewPosition), dFdy(viewPosition)));
  vec3 n = normalize(normalProduct * facing + 1e-3 * facing);
  float key = max(dot(n, normalize(vec3(-0.4, 0.5, 0.8))), 0.0);
  vec4 base = byLevel ? texture(colourBar, vec2(vertexLevel, 0.5)) : colour;
  vec3 lit = base.rgb * (0.42 + 0.25 * n.z + 0.4 * key) + 0.07 * pow(key, 24.0);
  pixel = vec4(min(lit, 1.0), 1.0) * base.a;
}`;

// Scenes have a radius of one; this is how far from the pivot a surface is still drawn.
const DEPTH_RANGE = 50;

function vertexNormals(p, triangles) {
  const normals = new Float32Array(p.length);
  for (let t = 0; t < triangles.length; t += 3) {
    const a = 3 * triangles[t], b = 3 * triangles[t + 1], c = 3 * triangles[t + 2];
    const ux = p[b] - p[a], uy = p[b + 1] - p[a + 1], uz = p[b + 2] - p[a + 2];
    const vx = p[c] - p[a], vy = p[c + 1] - p[a + 1], vz = p[c + 2] - p[a + 2];
    const x = uy * vz - uz * vy, y = uz * vx - ux * vz, z = ux * vy - uy * vx;
    for (const i of [a, b, c]) {
      // Neighbours that are wound the other way must not cancel.
      const sign = normals[i] * x + normals[i + 1] * y + normals[i + 2] * z < 0 ? -1 : 1;
      normals[i] += sign * x;
      normals[i + 1] += sign * y;
      normals[i + 2] += sign * z;
    }
  }
  for (let i = 0; i < normals.length; i += 3) {
    const length = Math.hypot(normals[i], normals[i + 1], normals[i + 2]) || 1;
    for (let axis = 0; axis < 3; axis++) normals[i + axis] /= length;
  }
  return normals;
}

class Renderer {
  #uploaded = [];

  constructor(gl, colourBar) {
    this.gl = gl;
    this.program = gl.createProgram();
    const sources = [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]];
    for (const [type, source] of sources) {
      const shader = gl.createShader(type);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(this.program, shader);
    }
    gl.linkProgram(this.program);
    gl.useProgram(this.program);

    gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, colourBar);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_S, gl.CLAMP_TO_EDGE);

    gl.enable(gl.DEPTH_TEST);
    gl.depthFunc(gl.LEQUAL);
    gl.enable(gl.BLEND);
    gl.blendFunc(gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
  }

  setLayers(layers) {
    for (const { vertexArray, buffers } of this.#uploaded) {
      this.gl.deleteVertexArray(vertexArray);
      for (const buffer of buffers) this.gl.deleteBuffer(buffer);
    }
    this.#uploaded = layers.map((layer) => this.#upload(layer));
  }

  #upload({ positions, triangles, levels, colour }) {
    const { gl } = this;
    const vertexArray = gl.createVertexArray();
    gl.bindVertexArray(vertexArray);
    const buffers = [];
    const store = (target, values) => {
      buffers.push(gl.createBuffer());
      gl.bindBuffer(target, buffers.at(-1));
      gl.bufferData(target, values, gl.STATIC_DRAW);
    };
    const attribute = (name, size, values) => {
      store(gl.ARRAY_BUFFER, values);
      const location = gl.getAttribLocation(this.program, name);
      gl.enableVertexAttribArray(location);
      gl.vertexAttribPointer(location, size, gl.FLOAT, false, 0, 0);
    };
    attribute("position", 3, positions);
    attribute("normal", 3, vertexNormals(positions, triangles));
    if (levels) attribute("level", 1, levels);
    store(gl.ELEMENT_ARRAY_BUFFER, triangles);
    return { vertexArray, buffers, count: triangles.length, colour };
  }

  draw(camera) {
    const { gl } = this;
    const { canvas } = gl;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    const pixels = [width, height].map((length) => Math.round(length * devicePixelRatio));
    if (canvas.width !== pixels[0] || canvas.height !== pixels[1]) {
      [canvas.width, canvas.height] = pixels;
    }
    gl.viewport(0, 0, ...pixels);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);

    const uniform = (name) => gl.getUniformLocation(this.program, name);
    const scale = 2 * camera.pixelsPerUnit;
    gl.uniformMatrix3fv(uniform("rotation"), true, camera.axes.flat());
    gl.uniform3fv(uniform("pivot"), camera.pivot);
    gl.uniform3f(uniform("scale"), scale / width, scale / height, -1 / DEPTH_RANGE);
    for (const { vertexArray, count, colour } of this.#uploaded) {
      gl.bindVertexArray(vertexArray);
      gl.uniform1i(uniform("byLevel"), !colour);
      if (colour) gl.uniform4fv(uniform("colour"), colour);
      // Depth first: only the nearest sheet of a translucent layer is blended, with no sorting.
      for (const paint of colour?.[3] < 1 ? [false, true] : [true]) {
        gl.colorMask(paint, paint, paint, paint);
        gl.drawElements(gl.TRIANGLES, count, gl.UNSIGNED_INT, 0);
      }
    }
  }
}
