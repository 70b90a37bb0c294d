"""Folds, converts and lowers random nodes of each operator, and judges the results."""

import argparse
import json
import multiprocessing
import os
import random
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from tests.operators import contrib, elementwise, layers, layout  # noqa: F401
from tests.operators.draw import GENERATORS, Draw, Style
from tests.operators.element_types import CHAIN, RULES, TypelessTarget
from tests.operators.judge import Runs, fault, half_fault
from tests.operators.targets import Target

# The seeds of a round share a process, and those of a batch an operator.
ROUND, BATCH = 5, 20
MODES = ["fold", "convert", "lower", "retype", "half"]
NEWEST = onnx.defs.onnx_opset_version()
DEFINED_BY_FUNCTIONS = ["Softsign", "Shrink", "CenterCropPad", "HannWindow", "SoftmaxCrossEntropyLoss"]
# For the rows that are about any operator. Targets that lack types reach the first.
OPERATORS_FOR = {"retype-without-proof": [], "constant-as-computed": ["Pow", "Tile", "CumSum"]}
# Besides the lowerings, the rules that only this tester reaches.
OTHER_RULES = ["interleaved-slices-by-transpose", "negate-integer-reciprocal", "resize-by-scales", *RULES]
# Words of the caveats that these operands do not meet, and that have no bound.
UNBOUNDED = ("base above 0", "runtimes differ", "later rounds", "taken to", "1e-37 apart", "1e38 in size")
# Up to which opset ONNX's reference departs from the standard's text, where ONNX Runtime does not.
REFERENCE_ERRS = {
    # It computes the newest version for all.
    **dict.fromkeys(["Softmax", "LogSoftmax", "Hardmax"], 12),
    "BatchNormalization": 13,
    # It ignores clip, input_forget and the lengths.
    **dict.fromkeys(["RNN", "GRU", "LSTM"], NEWEST),
    # Uneven pads and SAME_LOWER; the bias of groups; an absent bound, which is the largest finite number.
    **dict.fromkeys(["MaxPool", "ConvTranspose", "Clip"], NEWEST),
    # It joins what it should stack.
    "Loop": NEWEST,
    # It gives a query that sees no key the zeros of later opsets.
    "Attention": 27,
}


def draw_case(seed, operator, style):
    """A valid model that a judge can run, with its runs."""
    rng = random.Random(seed)
    versions = [each.since_version for each in onnx.defs.get_all_schemas_with_history() if each.name == operator]
    first = max(min(versions, default=17), 7)
    for _ in range(20):
        last = 9 if operator == "Upsample" else 10 if operator == "Scatter" else NEWEST
        # ONNX Runtime reads the older ones, and the last brought new forms of several operators.
        opsets = [rng.randint(first, last), *[rng.randint(first, max(first, min(last, 23)))] * 2, last]
        opset = rng.choice(opsets) if versions else 17
        draw = Draw(rng, operator, opset, style)
        GENERATORS[operator](draw)
        model = draw.model()
        try:
            model = onnx.shape_inference.infer_shapes(model, strict_mode=True)
        except onnx.shape_inference.InferenceError:
            continue
        runs = Runs(model, draw.feed)
        outputs = runs.runtime or runs.reference
        if outputs is None:
            continue
        del model.graph.value_info[:]
        for declared, array in zip(model.graph.output, outputs, strict=True):
            elem = helper.np_dtype_to_tensor_dtype(array.dtype)
            if not declared.type.tensor_type.HasField("shape"):
                declared.CopyFrom(helper.make_tensor_value_info(declared.name, elem, [None] * array.ndim))
        if not runs.invalidity or not versions:
            return runs
    return None


def judge_result(before, report, operator, absent):
    if report["status"] != 0:
        return "" if report["status"] in (1, 2) else f"exit status {report['status']}"
    summary, after = report["summary"], Runs(onnx.load(report["output"]), before.feed)
    if not summary["violations"] and (left := absent & set(summary["after"]["operators"])):
        return f"reports nothing, and still holds {sorted(left)}"
    if any(words in each["caveat"] for each in summary.get("approximations", []) for words in UNBOUNDED):
        return ""
    if "float16" in summary["rewrites"]:
        return half_fault(before, after)
    bound = sum(each["bound"] or 0 for each in summary.get("approximations", []))
    arrays = [*before.feed.values(), *map(onnx.numpy_helper.to_array, before.model.graph.initializer)]
    bound += 1e-3 * any(array.dtype == np.float16 for array in arrays)
    return fault(before, after, bound, before.model.opset_import[0].version > REFERENCE_ERRS.get(operator, 0))


def run_round(options, seeds, operator, style, flags, target, folder):
    """Gives the faults, the rules that were used, and the operators of the results."""
    cases = {seed: case for seed in seeds if (case := draw_case(seed, operator, style))}
    for seed, case in cases.items():
        onnx.save(case.model, folder / f"{seed}.onnx")
    if target:
        (folder / "target.toml").write_text(target.text())
        flags = [*flags, "--target", "target.toml", *target.flags]
    command = [
        options.program,
        *(f"{seed}.onnx" for seed in cases),
        "--out-dir",
        folder / "out",
        "-j1",
        "--format=json",
    ]
    faults, rules, emitted = [], Counter(), set()
    if not cases:
        return faults, rules, emitted
    done = subprocess.run([*command, *flags], cwd=folder, capture_output=True, text=True, check=False)
    if not done.stdout:
        return [f"seed {seeds[0]} ({operator}): exit status {done.returncode}: {done.stderr}"], rules, emitted
    for (seed, case), report in zip(cases.items(), json.loads(done.stdout)["models"], strict=True):
        rules["judged" if report["status"] == 0 else "refused"] += 1
        if report["status"] == 0:
            rules.update(report["summary"]["rules"].keys())
            emitted.update(report["summary"]["after"]["operators"])
        if problem := judge_result(case, report, operator, target.absent if target else set()):
            faults.append(f"seed {seed} ({operator} {' '.join(flags)}): {' '.join(problem.split())[:300]}")
            if options.keep:
                kept = options.keep / str(seed)
                shutil.copytree(
                    folder,
                    kept,
                    dirs_exist_ok=True,
                    ignore=lambda _, names, seed=seed: [
                        name for name in names if name.endswith(".onnx") and name != f"{seed}.onnx"
                    ],
                )
                np.savez(kept / "feed.npz", **case.feed)
    return faults, rules, emitted


def draw_work(options, table, rng, batch):
    """The operators, and the rows of the table of lowerings, each take their turn."""
    rounds, place = divmod(batch, len(options.modes))
    mode = options.modes[place]
    turn = rounds * options.modes.count(mode) + options.modes[:place].count(mode)
    operators = options.only or list(GENERATORS)
    if mode == "retype":
        return CHAIN if turn % 2 and not options.only else operators[turn // 2 % len(operators)], TypelessTarget(rng)
    if mode != "lower":
        return operators[turn % len(operators)], None
    rows = [
        {**row, "operators": row["operators"] or OPERATORS_FOR.get(row["name"], DEFINED_BY_FUNCTIONS)} for row in table
    ]
    goals = [row for row in rows if set(row["operators"]) & set(operators)]
    goal = goals[turn % len(goals)]
    operator = rng.choice([name for name in goal["operators"] if name in operators])
    return operator, Target(rng, operator, goal, table)


def run_batch(options, table, batch):
    warnings.simplefilter("ignore")
    rng = random.Random(f"batch {batch}")
    mode = options.modes[batch % len(options.modes)]
    operator, target = draw_work(options, table, rng, batch)
    faults, rules = [], Counter()
    with tempfile.TemporaryDirectory() as folder:
        for first in range(batch * BATCH, (batch + 1) * BATCH, ROUND):
            modes = {
                "fold": ["--fold-limit=1MB"],
                "convert": [f"--opset={rng.randint(7, NEWEST)}"],
                "half": ["--float16"],
            }
            flags = modes.get(mode, [])
            approximates = rng.random() < {"lower": 0.6, "retype": 0.2}.get(mode, 0)
            flags += ["--approximate"] if approximates else []
            style = Style(constant=1 if mode == "fold" else 0.1, extreme=not approximates and mode != "half")
            found, used, emitted = run_round(
                options, range(first, first + ROUND), operator, style, flags, target, Path(folder)
            )
            faults += found
            rules += used
            if target:
                target.take_away(emitted)
    return faults, rules


def run_apart(options, table, batch):
    """ONNX Runtime can take its process down."""
    with ProcessPoolExecutor(1) as pool:
        try:
            return pool.submit(run_batch, options, table, batch).result()
        except BrokenProcessPool:
            return [f"seed {batch * BATCH}: a judge crashed in this batch"], Counter()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=lambda path: Path(path).resolve(), required=True)
    parser.add_argument("--seed", type=int, default=0, help=f"the first; seeds run in batches of {BATCH}")
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=[*MODES, "retype", *["lower"] * 3])
    parser.add_argument("--only", nargs="+", metavar="OPERATOR")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the files of failing seeds")
    parser.add_argument("--reach-all", action="store_true", help="fail if one of its rules was never used")
    options = parser.parse_args()

    table = []
    if "lower" in options.modes:
        listing = [options.program, "report", "--lowerings", "--format=json"]
        table = json.loads(subprocess.run(listing, capture_output=True, check=True).stdout)["lowerings"]
    batches = range(options.seed // BATCH, (options.seed + options.count + BATCH - 1) // BATCH)
    faults, rules = 0, Counter()
    multiprocessing.set_start_method("forkserver")
    multiprocessing.set_forkserver_preload(["tests.operators.judge"])
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for found, used in pool.map(partial(run_apart, options, table), batches):
            print(*found, sep="\n", end="\n" * bool(found), flush=True)
            faults += len(found)
            rules += used
    wanted = [row["name"] for row in table] + OTHER_RULES
    unreached = [name for name in wanted if name not in rules]
    print(f"{rules['judged']} results judged, {rules['refused']} refused, {faults} faults")
    print(f"{len(wanted) - len(unreached)} of {len(wanted)} rules reached", *(unreached if options.reach_all else []))
    return int(faults > 0 or rules["judged"] == 0 or (options.reach_all and bool(unreached)))


if __name__ == "__main__":
    sys.exit(main())
