// What the console knows of types, shapes and .npy files.

export const shapeText = (shape) => `[${shape.map((size) => (size < 0 ? "?" : size)).join(", ")}]`;
export const typeText = (tensor) => `${tensor.dtype} ${shapeText(tensor.shape)}`;

// [lowest, highest] of an integer type, and null for a float.
export function integerRange(dtype) {
  if (dtype === "BOOL") return [0, 1];
  const [, unsigned, bits] = /^(U?)INT(\d+)$/.exec(dtype) ?? [];
  if (!bits) return null;
  return unsigned ? [0, 2 ** bits - 1] : [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1];
}

export const isQuantized = (dtype) => dtype !== "BOOL" && integerRange(dtype) !== null;

// The classes are the last axis that is not 1, nor an open batch. It is -1 if it is open.
export const classCount = (shape) =>
  shape.slice(shape.length > 1 && shape[0] < 0).findLast((size) => size !== 1) ?? 1;

export const takesPictures = ({ dtype, shape }) => dtype !== "BOOL" && shape.length > 2 &&
  layouts(shape).some(({ channels }) => [-1, 1, 3, 4].includes(channels));

const NPY_TYPES = {
  BOOL: ["|b1", Uint8Array],
  INT8: ["|i1", Int8Array],
  UINT8: ["|u1", Uint8Array],
  INT16: ["<i2", Int16Array],
  INT32: ["<i4", Int32Array],
  FP32: ["<f4", Float32Array],
};

export const npyName = (name) => `${name.replace(/\W+/g, "_")}.npy`;

// The daemon narrows float64 to any type that is not listed.
export function npyFile(name, { dtype, shape, data }) {
  const [descr, Elements] = NPY_TYPES[dtype] ?? ["<f8", Float64Array];
  const sizes = shape.map((size) => `${size},`).join(" ");
  const fields = `{'descr': '${descr}', 'fortran_order': False, 'shape': (${sizes})}`;
  const header = `${fields.padEnd(Math.ceil((fields.length + 11) / 64) * 64 - 11)}\n`;
  const parts = [Uint8Array.of(0x93), "NUMPY\x01\x00", Uint16Array.of(header.length), header];
  return new File([...parts, Elements.from(data)], npyName(name));
}

export async function isNpy(file) {
  return (await file.slice(1, 6).text()) === "NUMPY";
}

// The ways to read a shape as pictures, likeliest first. `index` finds a value of the first one.
export function layouts(shape) {
  if (shape.length < 2 || shape.length > 4) return [];
  const [batch, a, b, c] = [1, 1, ...shape].slice(-4);
  const last = {
    name: "NHWC", batch, height: a, width: b, channels: c,
    index(y, x, channel) { return (y * this.width + x) * c + channel; },
  };
  const first = {
    name: "NCHW", batch, height: b, width: c, channels: a,
    index(y, x, channel) { return (channel * this.height + y) * this.width + x; },
  };
  const evidence = ({ height, width, channels }) =>
    2 * [1, 3].includes(channels) + (height === width) + (channels === 3) / 2;
  return [last, first]
    .filter(({ height, width }) => height !== 1 && width !== 1)
    .sort((p, q) => evidence(q) - evidence(p));
}
