"""tensoropt beside its peers and cp."""

import statistics
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx

from bench.chart import draw_times
from bench.measure import ROOT, TENSOROPT, Cost, measure
from bench.peer import PEERS
from bench.published import COMPARED, published_models
from bench.running import Feed, agree, all_nodes, count_nodes, feeds_for, isolated, latencies, results_of
from bench.sections import Section, Setting, figure, log, table, target

TOOLS = ["cp", "tensoropt", *PEERS]
WANTED_SPEEDUPS = {"onnxslim": 20, "onnxsim": 5, "onnxruntime": 3}


@dataclass
class Outcome:
    cost: Cost
    verdict: str
    nodes: int | None = None
    latency: float | None = None


Outcomes = dict[str, dict[str, Outcome]]  # by model, then by tool


def tolerance_for(model: Path) -> float:
    halves = (onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16)
    weights = onnx.load(str(model), load_external_data=False).graph.initializer
    casts = [each.i for node in all_nodes(model) if node.op_type == "Cast" for each in node.attribute]
    return 2e-2 if any(elem in halves for elem in [*casts, *(weight.data_type for weight in weights)]) else 1e-3


def run_tool(tool: str, model: Path, setting: Setting) -> Cost:
    out = setting.output
    if tool in PEERS:
        setting.clear_output()
        return measure([sys.executable, "-I", ROOT / "bench" / "peer.py", tool, model, out], setting.peer_limit)
    command: list[str | Path] = ["cp", model, out] if tool == "cp" else [TENSOROPT, model, "-o", out]
    return measure(command, setting.peer_limit, runs=3, before=setting.clear_output)


def judge(result: Path, cost: Cost, feeds: list[Feed], wanted: list[Any] | None, tolerance: float) -> Outcome:
    if cost.problem:
        return Outcome(cost, cost.problem)
    nodes = isolated(count_nodes, result)
    if not wanted:
        return Outcome(cost, "not checked", nodes)
    got = isolated(results_of, result, feeds)
    if got is None or not agree(wanted, got, tolerance):
        return Outcome(cost, "does not run" if got is None else "differs", nodes)
    times = isolated(latencies, [result], feeds[0], True, 0.03)
    return Outcome(cost, "equal", nodes, times[0] if times else None)


def compare_on(model: Path, setting: Setting) -> dict[str, Outcome]:
    feeds = feeds_for(model)
    wanted = isolated(results_of, model, feeds)
    tolerance = isolated(tolerance_for, model) or 0
    outcomes = {}
    for tool in TOOLS:
        cost = run_tool(tool, model, setting)
        # A copy leaves external data behind, so the original stands for it.
        outcomes[tool] = judge(model if tool == "cp" else setting.output, cost, feeds, wanted, tolerance)
        if tool == "cp" and outcomes[tool].verdict == "differs":
            # It differs from itself, so its results are random.
            wanted = None
            outcomes[tool].verdict = "not checked"
    log(model.stem, *(f"{tool} {figure(each.cost.seconds)} s {each.verdict};" for tool, each in outcomes.items()))
    return outcomes


def speedup_over(tool: str, outcomes: Outcomes) -> float:
    """A run that is out of time counts as the limit, and a failed one not at all."""
    pairs = [(row[tool].cost, row["tensoropt"].cost) for row in outcomes.values()]
    return mean(
        [theirs.seconds / ours.seconds for theirs, ours in pairs if "failed" not in (theirs.problem, ours.problem)]
    )


def mean(values: list[float]) -> float:
    return statistics.geometric_mean(values) if values else float("nan")


def summary_row(tool: str, outcomes: Outcomes) -> list[str]:
    pairs = [(row[tool], row["cp"]) for row in outcomes.values()]
    costs = [own.cost for own, _ in pairs if own.cost.problem != "failed"]
    sound = [(own, original) for own, original in pairs if own.verdict in ("equal", "not checked")]
    return [
        tool,
        figure(mean([cost.seconds for cost in costs])),
        figure(speedup_over(tool, outcomes)),
        figure(mean([cost.peak_mb for cost in costs])),
        f"{sum(own.verdict == 'equal' for own, _ in pairs)} of {len(pairs)}",
        str(sum(cost.timed_out for cost in costs)),
        figure(mean([own.nodes / original.nodes for own, original in sound if own.nodes and original.nodes])),
        figure(mean([own.latency / original.latency for own, original in sound if own.latency and original.latency])),
    ]


def detail_cell(outcome: Outcome) -> str:
    parts = [f"{figure(outcome.cost.seconds)} s", f"{figure(outcome.cost.peak_mb)} MB"]
    parts += [f"{outcome.nodes:,} nodes"] if outcome.nodes is not None else []
    parts += [f"runs in {figure(1000 * outcome.latency)} ms"] if outcome.latency else []
    return ", ".join(parts + ([] if outcome.verdict == "equal" else [f"**{outcome.verdict}**"]))


def losses(outcomes: Outcomes) -> list[str]:
    found = []
    for model, row in outcomes.items():
        ours = row["tensoropt"]
        if ours.verdict not in ("equal", "not checked"):
            found.append(f"- `{model}`: tensoropt: {ours.verdict}.\n")
        for peer in PEERS:
            theirs = row[peer]
            if theirs.verdict != row["cp"].verdict:
                continue
            if theirs.nodes is not None and ours.nodes is not None and theirs.nodes < ours.nodes:
                found.append(f"- `{model}`: {peer} leaves {theirs.nodes:,} nodes, tensoropt {ours.nodes:,}.\n")
            if theirs.cost.seconds < ours.cost.seconds:
                found.append(f"- `{model}`: {peer} is faster.\n")
    return found


def describe(outcomes: Outcomes, chart: str, setting: Setting) -> str:
    times = {
        tool: [row[tool].cost.seconds for row in outcomes.values() if row[tool].cost.problem != "failed"]
        for tool in TOOLS
    }
    draw_times(times, setting.docs / chart)
    header = ["Tool", "Seconds", "Times tensoropt's", "Peak MB", "Equal", "Out of time", "Nodes left", "Latency"]
    details = [[model, *(detail_cell(row[tool]) for tool in TOOLS)] for model, row in outcomes.items()]
    lost = "".join(losses(outcomes))
    return (
        f"![Whole-process time of each tool on each model]({chart})\n\n"
        f"Geometric means. Each run is stopped after {setting.peer_limit:g} s, and then counts as that long. "
        "Nodes left and latency are shares of the original's, over the results that were not found wrong.\n\n"
        f"{table(header, [summary_row(tool, outcomes) for tool in TOOLS])}\n"
        + (
            f"Where tensoropt loses:\n\n{lost}\n"
            if lost
            else "No peer's sound result has fewer nodes or came sooner.\n\n"
        )
        + f"<details><summary>Each model</summary>\n\n{table(['Model', *TOOLS], details)}\n</details>\n"
    )


def models_in(setting: Setting) -> list[Path]:
    return sorted(setting.folder.glob("*.onnx"))[: 2 if setting.small else None]


def folder_section(setting: Setting) -> Section:
    outcomes = {model.stem: compare_on(model, setting) for model in models_in(setting)}
    speedups = {peer: speedup_over(peer, outcomes) for peer in WANTED_SPEEDUPS}
    work = f"{len(outcomes)} models, whole process"
    return Section(
        f"A folder of {len(outcomes)} models",
        describe(outcomes, "benchmarks.svg", setting),
        [
            target(work, f"{goal} times faster than {peer}", f"{figure(speedups[peer])} times", speedups[peer] >= goal)
            for peer, goal in WANTED_SPEEDUPS.items()
        ],
    )


def published_section(setting: Setting) -> Section:
    outcomes = {model.stem: compare_on(model, setting) for model in published_models(setting, COMPARED)}
    return Section("Published models", describe(outcomes, "benchmarks-published.svg", setting))
