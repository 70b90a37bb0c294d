// Runs ONNX models with onnxruntime-web on WebNN, for `tensoropt probe`.
import childProcess from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { basename, dirname, extname, join, normalize } from "node:path";
import { createInterface } from "node:readline";
import { parseArgs } from "node:util";
import { readNpz, writeNpz } from "./npz.mjs";

const USAGE = `usage: node webnn.mjs [options] MODEL INPUTS OUTPUTS
       node webnn.mjs [options] --serve

Inputs and outputs are .npz files keyed by tensor name. A model fails unless every
node runs on WebNN.

  --chrome PATH      a Chrome that has WebNN (default: $TENSOROPT_CHROME)
  --serve            read the three paths, separated by tabs, from each line of stdin,
                     and answer each with a line: 'ok' or 'error: reason'
  --timeout SECONDS  the limit per case (default 60)
  --verbose          copy ONNX Runtime's log to stderr: it says why a node falls back
  --version          print the versions of onnxruntime-web and Chrome`;

const CHROME_FLAGS = [
  "--enable-features=WebMachineLearningNeuralNetwork",
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];
const MIME_TYPES = { ".mjs": "text/javascript", ".wasm": "application/wasm" };
const NAME_CHROME = "name a Google Chrome that has WebNN with --chrome PATH or TENSOROPT_CHROME";

const require = createRequire(import.meta.url);
const oneLine = (text) => text.replace(/\s+/g, " ").trim();

// Throws one line that says how to get whatever is missing.
function checkInstalled(chrome) {
  const steps = [];
  try {
    ["onnxruntime-web", "playwright-core"].forEach((name) => require.resolve(name));
  } catch {
    const folder = import.meta.dirname.replaceAll("'", "'\\''");
    steps.push(`install it with: npm install --ignore-scripts --prefix '${folder}'`);
  }
  if (!existsSync(chrome)) steps.unshift(chrome ? `${chrome} does not exist: ${NAME_CHROME}` : NAME_CHROME);
  if (steps.length > 0) throw new Error(`webnn is not installed; ${steps.join("; ")}`);
}

// Playwright would give Chrome a process group of its own, which a signal to ours would miss.
let chromeProcess;
const { spawn } = childProcess;
childProcess.spawn = (command, args, options) => {
  const child = spawn(command, args, { ...options, detached: false });
  if (options?.detached) chromeProcess = child;
  return child;
};

// Each external tensor has an entry with the key "location", whose value follows its length.
async function readExternalData(model, folder) {
  const key = Buffer.from("\n\blocation\x12");
  const paths = new Set();
  for (let at = model.indexOf(key); at >= 0; at = model.indexOf(key, at + 1)) {
    const [low, high] = model.subarray(at + key.length);
    const [start, length] = low < 128 ? [1, low] : [2, low - 128 + high * 128];
    paths.add(model.subarray(at + key.length + start).toString("utf8", 0, length));
  }
  const inside = (path) => !normalize(path).startsWith("../") && existsSync(join(folder, path));
  // A Buffer would not reach the page as bytes.
  const read = async (path) => ({ path, data: new Uint8Array(await readFile(join(folder, path))) });
  return Promise.all([...paths].filter((path) => path && inside(path)).map(read));
}

// Holds one browser, and one page for as long as its cases succeed.
class Backend {
  #options;
  #server;
  #browser;
  #context;
  #page;
  #model;

  constructor(options) {
    this.#options = options;
  }

  // WebNN needs a secure context, which a page from loopback is.
  async #listen() {
    const runtime = dirname(require.resolve("onnxruntime-web"));
    this.#server = createServer(async (request, response) => {
      const name = basename(request.url);
      if (name === "") return response.setHeader("Content-Type", "text/html").end();
      if (name === "model.onnx") {
        return response.setHeader("Cache-Control", "no-store").end(this.#model);
      }
      const folder = name === "webnn-page.mjs" ? import.meta.dirname : runtime;
      const type = MIME_TYPES[extname(name)];
      const body = type && (await readFile(join(folder, name)).catch(() => undefined));
      if (!body) return response.writeHead(404).end();
      response.writeHead(200, { "Content-Type": type, "Cache-Control": "max-age=86400" }).end(body);
    });
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
  }

  async #launch() {
    const { chromium } = await import("playwright-core");
    this.#browser = await chromium
      .launch({ executablePath: this.#options.chrome, args: CHROME_FLAGS })
      .catch((error) => {
        throw new Error(`${error.message}\n${this.#options.chrome} does not start: ${NAME_CHROME}`);
      });
    this.#context = await this.#browser.newContext();
    this.#page = undefined;
  }

  // Throws if the setup is at fault, so that this is never taken for a case's result.
  async open() {
    if (!this.#browser?.isConnected()) await this.#launch();
    if (!this.#server) await this.#listen();
    if (this.#page) return;
    this.#page = await this.#context.newPage();
    if (this.#options.verbose) this.#page.on("console", (line) => console.error(line.text()));
    await this.#page.goto(`http://127.0.0.1:${this.#server.address().port}/`);
    await this.#page
      .evaluate(async () => void (globalThis.runner = await import("/webnn-page.mjs")))
      .catch((error) => {
        const reason = oneLine(error.message);
        throw new Error(`${this.#options.chrome} has no working WebNN (${reason}): ${NAME_CHROME}`);
      });
  }

  async version() {
    const runtime = await this.#page.evaluate(() => globalThis.runner.version);
    return `onnxruntime-web ${runtime}, Chrome ${this.#browser.version()}`;
  }

  // Returns { outputs }, or { reason } for a failure.
  async run(model, inputs, externalData) {
    await this.open();
    this.#model = model;
    const { timeout, verbose } = this.#options;
    let timer;
    const result = await Promise.race([
      this.#page
        .evaluate((request) => globalThis.runner.run(request), { inputs, externalData, verbose })
        .catch((error) => ({ reason: `crash: ${error.message}`, restart: true })),
      new Promise((resolve) => {
        const reason = `timeout: no result after ${timeout} s`;
        timer = setTimeout(resolve, timeout * 1000, { reason, restart: true });
      }),
    ]);
    clearTimeout(timer);
    // A failed session leaves state behind in the page, and a hang may be in another process.
    if (result.restart) {
      await this.#closeBrowser();
    } else if (result.reason && !result.isClean) {
      await this.#page.close();
      this.#page = undefined;
    }
    return result;
  }

  // Playwright ends a Chrome that hangs by its process group, which it no longer leads.
  async #closeBrowser() {
    const timer = setTimeout(() => chromeProcess?.kill("SIGKILL"), 10_000);
    await this.#browser?.close();
    clearTimeout(timer);
  }

  async close() {
    await this.#closeBrowser();
    this.#server?.close();
  }
}

// Returns the reason for a failure, or undefined.
async function runCase(backend, paths) {
  if (paths.length !== 3) return "request: expected three paths separated by tabs";
  let model, inputs, externalData;
  try {
    model = await readFile(paths[0]);
    externalData = await readExternalData(model, dirname(paths[0]));
    inputs = readNpz(await readFile(paths[1]));
  } catch (error) {
    return oneLine(`inputs: ${error.message}`);
  }
  const { outputs, reason } = await backend.run(model, inputs, externalData);
  if (reason) return oneLine(reason);
  try {
    await writeFile(paths[2], writeNpz(outputs));
  } catch (error) {
    return oneLine(`outputs: ${error.message}`);
  }
}

async function serve(backend) {
  for await (const line of createInterface({ input: process.stdin, crlfDelay: Infinity })) {
    const reason = await runCase(backend, line.split("\t"));
    console.log(reason ? `error: ${reason}` : "ok");
  }
}

async function main() {
  const { values: options, positionals: paths } = parseArgs({
    allowPositionals: true,
    options: {
      chrome: { type: "string", default: process.env.TENSOROPT_CHROME ?? "" },
      help: { type: "boolean", short: "h" },
      serve: { type: "boolean" },
      timeout: { type: "string", default: "60" },
      verbose: { type: "boolean" },
      version: { type: "boolean" },
    },
  });
  if (options.help) return console.log(USAGE);
  if (paths.length !== (options.serve || options.version ? 0 : 3)) throw new Error(USAGE);
  if (!(options.timeout > 0)) throw new Error("--timeout must be a positive number of seconds");
  checkInstalled(options.chrome);
  const backend = new Backend(options);
  try {
    await backend.open();
    if (options.version) return console.log(await backend.version());
    if (options.serve) return await serve(backend);
    const reason = await runCase(backend, paths);
    if (reason) {
      console.error(reason);
      process.exitCode = 1;
    }
  } finally {
    await backend.close();
  }
}

await main().catch((error) => {
  console.error(error.message);
  process.exitCode = 2;
});
