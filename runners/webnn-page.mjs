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

// Returns { outputs }, or { reason } for a failure.
export async function run({ inputs, verbose }) {
  let stage = "load";
  try {
    ort.env.logLevel = verbose ? "verbose" : "error";
    const session = await ort.InferenceSession.create("model.onnx", {
      executionProviders: [{ name: "webnn", deviceType: "cpu", context }],
      // The optimizer would rewrite the nodes that are being measured.
      graphOptimizationLevel: "disabled",
      logSeverityLevel: verbose ? 0 : 3,
      extra: { session: { disable_cpu_ep_fallback: "1" } },
    });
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
      return { reason: "fallback: some nodes do not run on WebNN; --verbose shows which" };
    }
    return { reason: `${stage}: ${message}` };
  }
}
