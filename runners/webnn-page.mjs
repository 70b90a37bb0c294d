// The half of webnn.mjs that runs in the browser.
import * as ort from "./ort.all.min.mjs";

const ARRAYS = {
  bool: Uint8Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  float16: globalThis.Float16Array ?? Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
};

if (!navigator.ml) throw new Error("navigator.ml is missing");
const context = await navigator.ml.createContext();
ort.env.wasm.numThreads = 1;

export const version = ort.env.versions.web;

let smallestLoaded;

function createSession({ model, externalData }, verbose) {
  return ort.InferenceSession.create(model, {
    externalData,
    executionProviders: [{ name: "webnn", deviceType: "cpu", context }],
    // The optimizer would rewrite the nodes that are being measured.
    graphOptimizationLevel: "disabled",
    logSeverityLevel: verbose ? 0 : 3,
    extra: { session: { disable_cpu_ep_fallback: "1" } },
  });
}

// A refused session leaves the names of its inputs and outputs for the next one to inherit.
// Giving them to a session that is thrown away costs far less than a new page.
async function clearRefusedSession() {
  if (!smallestLoaded) return false;
  try {
    await (await createSession(smallestLoaded, false)).release();
    return true;
  } catch {
    return false;
  }
}

// Returns { outputs }, or { reason } for a failure, with isClean if the page can go on.
export async function run({ inputs, externalData, verbose }) {
  let stage = "load";
  try {
    ort.env.logLevel = verbose ? "verbose" : "error";
    const model = new Uint8Array(await (await fetch("model.onnx")).arrayBuffer());
    const session = await createSession({ model, externalData }, verbose);
    if (!smallestLoaded || model.length < smallestLoaded.model.length) {
      smallestLoaded = { model, externalData };
    }
    stage = "run";
    const feeds = inputs.map(({ name, type, dims, bytes }) => [
      name,
      new ort.Tensor(type, new ARRAYS[type](bytes.buffer), dims),
    ]);
    const results = await session.run(Object.fromEntries(feeds));
    const outputs = Object.entries(results).map(([name, { type, dims, data }]) => ({
      name,
      type,
      dims,
      bytes: new Uint8Array(data.buffer, data.byteOffset, data.byteLength).slice(),
    }));
    await session.release();
    return { outputs };
  } catch (error) {
    const message = String(error?.message ?? error);
    if (message.includes("fallback to CPU EP has been explicitly disabled")) {
      const reason = "fallback: some nodes do not run on WebNN; --verbose shows which";
      return { reason, isClean: await clearRefusedSession() };
    }
    return { reason: `${stage}: ${message}` };
  }
}
