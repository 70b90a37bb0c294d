"""How fast the results run."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from bench.comparison import mean, models_in
from bench.measure import TENSOROPT
from bench.running import Feed, agree, feeds_for, isolated, latencies, results_of
from bench.sections import Section, Setting, figure, log, table, target

NOISE = 1.05

# As automatic differentiation writes them: the sum's gradient g is first spread over the matrix.
GRADIENT = """<ir_version: 10, opset_import: ["" : 18]>
gradient (float[1000,1000] x, float y, float g) => (float[1000,1000] dx, float dy) {{
  shape = Shape(x)
  spread = Expand(g, shape)
  {}
  dy = ReduceSum<keepdims = 0>(terms)
}}"""
GRADIENTS = {
    "sum(x * y)": "dx = Mul(spread, y) terms = Mul(spread, x)",
    "sum(x / y)": "dx = Div(spread, y) q = Div(x, y) r = Div(q, y) minus = Neg(spread) terms = Mul(minus, r)",
}


def optimized(model: Path, setting: Setting, *flags: str) -> Path | None:
    setting.clear_output()
    done = subprocess.run([TENSOROPT, model, "-o", setting.output, "-q", *flags], check=False)
    return setting.output if done.returncode == 0 else None


def time_ratio(model: Path, result: Path, feed: Feed, runtime_optimizes: bool) -> float | None:
    """The result's time over the original's. One that looks slower is measured again, for longer."""
    ratio = None
    for seconds in (0.1, 1.0):
        times = isolated(latencies, [model, result], feed, runtime_optimizes, seconds)
        ratio = times[1] / times[0] if times else None
        if ratio is None or ratio <= NOISE:
            break
    return ratio


def latency_section(setting: Setting) -> Section:
    ratios: dict[str, list[float | None]] = {}
    for model in models_in(setting):
        result, feeds = optimized(model, setting), feeds_for(model)
        ratios[model.stem] = [
            time_ratio(model, result, feeds[0], on) if result and feeds else None for on in (False, True)
        ]
        log(model.stem, ratios[model.stem])
    targets = []
    for column, state in enumerate(("off", "on")):
        known = [ratio for pair in ratios.values() if (ratio := pair[column])]
        slower = sum(ratio > NOISE for ratio in known)
        measured = (
            f"{slower} slower of {len(known)} measured; "
            f"mean {figure(mean(known))}, worst {figure(max(known, default=float('nan')))} times the original's time"
        )
        work = f"Results in ONNX Runtime, its optimizations {state}"
        targets.append(target(work, "none over 5% slower", measured, slower == 0 and len(known) == len(ratios)))
    rows = [[name, *(figure(ratio) if ratio else "not measured" for ratio in pair)] for name, pair in ratios.items()]
    return Section(
        "How fast the results run",
        "The result's median time as a share of the original's. The two take turns for 0.1 s, and then for 1 s if the "
        "result looks over 5% slower.\n\n" + table(["Model", "The runtime's optimizations off", "On"], rows),
        targets,
    )


def gradient_section(setting: Setting) -> Section:
    x = np.random.default_rng(0).uniform(0, 1, (1000, 1000)).astype(np.float32)
    feed = {"x": x, "y": np.array(1.5, np.float32), "g": np.array(0.5, np.float32)}
    model = setting.cache / "gradient.onnx"
    rows, targets = [], []
    for name, nodes in GRADIENTS.items():
        onnx.save(onnx.parser.parse_model(GRADIENT.format(nodes)), model)
        result = optimized(model, setting, "--fast-math", "--target", "onnxruntime")
        wanted = isolated(results_of, model, [feed])
        got = isolated(results_of, result, [feed]) if result else None
        times = isolated(latencies, [model, result], feed, True, 1.0) if got and agree(wanted, got, 1e-3) else None
        speedup = times[0] / times[1] if times else 0
        rows.append([f"`{name}`", *(figure(1000 * each) for each in times or ())])
        measured = f"{figure(speedup)} times" if times else "no equal result"
        targets.append(
            target(
                f"The gradient of `{name}`, with `--fast-math --target onnxruntime`",
                "3 times faster",
                measured,
                speedup >= 3,
            )
        )
    return Section(
        "Gradients",
        "dx and dy for a matrix x of 1000 x 1000 and a scalar y, with the runtime's optimizations on.\n\n"
        + table(["Gradient of", "Before, ms", "After, ms"], rows),
        targets,
    )
