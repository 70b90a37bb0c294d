"""Plants faults, drawn at random over the operators of real models and their conditions, and has diagnose cure them."""

import argparse
import json
import os
import random
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import onnx

from tests.faults import planted


def backend_flags(faults, python=sys.executable):
    return ["--serve", "--run", shlex.join([python, planted.__file__, json.dumps(faults)])]


def input_flags(model):
    inputs = model.with_suffix(".inputs0.npz")
    return ["--inputs", inputs] if inputs.exists() else []


@cache
def sites(program, model):
    """By operator, the conditions that hold of each of its nodes in the optimized model."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([program, model, "-o", f"{folder}/out.onnx", "-q", "--freeze-initializers"], check=True)
        optimized = onnx.load(f"{folder}/out.onnx")
    graph, found = planted.Graph(optimized), {}
    for node in (each for each in optimized.graph.node if not each.domain and each.op_type != "Constant"):
        found.setdefault(node.op_type, []).append(graph.facts(node))
    return found


def draw_fault(rng, found):
    op = rng.choice(sorted(found))
    facts = rng.choice(found[op])
    fault = {"op": op, "effect": rng.choice(["error", "crash", "wrong"])}
    kind = rng.choice([None, *sorted({kind for kind, _ in facts} - {"type"})])
    if kind:
        fault[kind] = rng.choice([value for each, value in facts if each == kind])
    return fault


def try_seed(options, seed):
    rng = random.Random(seed)
    # A fault that changes no result is none, so another is drawn.
    while True:
        model = rng.choice(options.models)
        fault = draw_fault(rng, sites(options.program, model))
        command = [options.program, "diagnose", model, *backend_flags([fault]), *input_flags(model), "--format=json"]
        done = subprocess.run(
            [*command, "-q", *shlex.split(options.flags)], capture_output=True, text=True, check=False
        )
        report = json.loads(done.stdout or '{"right": false, "runs": 0, "faults": []}')
        if report["faults"] or not report["right"]:
            break
    is_named = any(each["op"] == fault["op"] for each in report["faults"])
    remedies = [f"{each['op']}: {each['remedy'][:100]}" for each in report["faults"] if each["remedy"]]
    verdict = "cured" if report["right"] else "NOT CURED"
    print(
        seed,
        model.stem,
        fault,
        verdict,
        "" if is_named else "NOT NAMED",
        report["runs"],
        *remedies,
        done.stderr[-200:].strip(),
        flush=True,
    )
    return report["right"], is_named, report["runs"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="with NAME.inputs0.npz beside them, if they need it")
    parser.add_argument("--program", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--flags", default="--approximate --freeze-initializers", help="for diagnose")
    options = parser.parse_args()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(partial(try_seed, options), range(options.seed, options.seed + options.count)))
    cured, named, runs = zip(*results, strict=True)
    print(f"Of {len(results)} faults, {sum(cured)} cured and {sum(named)} named; at most {max(runs)} runs")
    return int(sum(cured) < 0.9 * len(results))


if __name__ == "__main__":
    sys.exit(main())
