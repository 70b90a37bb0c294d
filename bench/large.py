"""Large weights, and many nodes."""

from pathlib import Path

from bench import wide
from bench.generated import FORMS, layers, many_nodes, plain_chain
from bench.measure import TENSOROPT, Cost, measure
from bench.running import all_nodes
from bench.sections import Section, Setting, figure, log, table, target

LIMIT = 300


def width_in(setting: Setting) -> int:
    return 512 if setting.small else 4096


def unchanged_models(setting: Setting) -> dict[str, Path]:
    return {
        "inline": layers(setting, 15, width_in(setting), external=False),
        "external": layers(setting, 75, width_in(setting), external=True),
    }


def folding_models(setting: Setting) -> dict[str, Path]:
    return {op: layers(setting, 15, width_in(setting), True, op) for op in ("Transpose", "Cast")}


def scaling_models(setting: Setting) -> dict[str, dict[int, Path]]:
    sizes = (1_000, 10_000) if setting.small else (10_000, 100_000, 1_000_000)
    return {form: {nodes: many_nodes(setting, form, nodes) for nodes in sizes} for form in FORMS}


def files_of(model: Path) -> list[Path]:
    return [file for file in (model, model.with_suffix(".data")) if file.exists()]


def size_of(model: Path) -> str:
    return f"{sum(file.stat().st_size for file in files_of(model)) / 1e9:.2g} GB"


def read_into_memory(model: Path) -> None:
    measure(["cat", *files_of(model)], LIMIT)


def optimize(model: Path, setting: Setting, runs: int = 3) -> Cost:
    cost = measure([TENSOROPT, model, "-o", setting.output], LIMIT, runs, setting.settle_disk, LIMIT)
    log(model.stem, cost)
    return cost


def spent(cost: Cost) -> str:
    return cost.problem or f"{figure(cost.seconds)} s, {figure(cost.peak_mb)} MB"


def copying_targets(setting: Setting) -> list[list[str]]:
    targets = []
    for kind, model in unchanged_models(setting).items():
        read_into_memory(model)
        copy = measure(["cp", *files_of(model), setting.output.parent], LIMIT, 3, setting.settle_disk, LIMIT)
        cost = optimize(model, setting)
        met = not cost.problem and cost.seconds <= 1.5 * copy.seconds + 0.3 and cost.peak_mb <= 150
        work = f"{size_of(model)} {kind}, weights unchanged"
        measured = f"{spent(cost)}; `cp` {figure(copy.seconds)} s"
        targets.append(target(work, "1.5 times `cp` plus 0.3 s; 150 MB", measured, met))
    return targets


def in_place_targets(setting: Setting) -> list[list[str]]:
    model = unchanged_models(setting)["external"]
    cost = optimize(model, setting, runs=1)
    if not cost.problem:
        cost = measure([TENSOROPT, setting.output, "-o", setting.output, "--verify"], LIMIT)
    work = f"{size_of(model)} external, written over itself with `--verify`"
    return [target(work, "works; ONNX Runtime holds the weights", spent(cost), not cost.problem)]


def folding_targets(setting: Setting) -> list[list[str]]:
    allowed_mb = 3 * 4 * width_in(setting) ** 2 / 1e6 + 200
    targets = []
    for op, model in folding_models(setting).items():
        read_into_memory(model)
        cost = optimize(model, setting, runs=1)
        left = 0 if cost.problem else sum(node.op_type == op for node in all_nodes(setting.output))
        met = not cost.problem and left == 0 and cost.peak_mb <= allowed_mb
        goal = f"3 times the largest tensor plus 200 MB: {figure(allowed_mb)} MB"
        measured = spent(cost) + (f"; {left} not folded" if left else "")
        targets.append(target(f"{size_of(model)}, a {op} folded into each weight", goal, measured, met))
    return targets


def graph_alone(setting: Setting) -> Path:
    return layers(setting, 75, 16, external=True)


def inspecting_targets(setting: Setting) -> list[list[str]]:
    model = unchanged_models(setting)["external"]
    targets = []
    for command in (["check", "--target", "onnx"], ["report"], ["shapes"]):
        large, small = (measure([TENSOROPT, *command, path], LIMIT, 9) for path in (model, graph_alone(setting)))
        more_read = max(large.read_mb - small.read_mb, 0)
        met = not large.problem and large.seconds <= 1.2 * small.seconds + 0.005 and more_read < 1
        measured = f"{spent(large)}, {more_read:.1f} MB more read; the graph alone {spent(small)}"
        goal = "no weights read; as fast as its graph alone"
        targets.append(target(f"`{command[0]}` on {size_of(model)}", goal, measured, met))
    return targets


def weights_section(setting: Setting) -> Section:
    targets = (
        copying_targets(setting) + in_place_targets(setting) + folding_targets(setting) + inspecting_targets(setting)
    )
    width = width_in(setting)
    return Section(
        "Large weights",
        f"The models are generated stacks of MatMul and Tanh, with float weights of {width} x {width}. "
        "The input is in the page cache, the disk is flushed before each run, and neither `cp` nor tensoropt waits for "
        "it afterwards. Copies take the median of three runs. "
        "The graph alone is the same graph with weights of 16 x 16. The figures are in the table of targets.\n",
        targets,
    )


def scaling_section(setting: Setting) -> Section:
    rows, targets = [], []
    for form, models in scaling_models(setting).items():
        costs = [optimize(model, setting) for model in models.values()]
        steps = list(zip(costs, costs[1:], strict=False))
        time = max(after.seconds / before.seconds for before, after in steps)
        memory = max(after.peak_mb / before.peak_mb for before, after in steps)
        problem = "".join({cost.problem for cost in costs})
        rows.append([form, *map(spent, costs)])
        work = f"10 times the nodes, up to {max(models):,}: {form}"
        measured = problem or f"{figure(time)} and {figure(memory)} times"
        targets.append(target(work, "13 times the time and memory", measured, not problem and max(time, memory) <= 13))
    return Section(
        "Many nodes",
        "Generated graphs in which 40 to 50% of the nodes can be removed; the median of three runs. "
        "The target holds for the worst step.\n\n" + table(["Form", *(f"{nodes:,} nodes" for nodes in models)], rows),
        targets,
    )


def growth_section(setting: Setting) -> Section:
    counts, lengths = ((75, 300), (200, 2_000)) if setting.small else ((750, 3_000), (20_000, 200_000))
    pairs = [(form, counts, 6, [wide.wide_model(setting, form, count) for count in counts]) for form in wide.FORMS]
    pairs.append(("nodes of a plain chain", lengths, 13, [plain_chain(setting, length) for length in lengths]))
    rows, targets = [], []
    for form, (few, many), most, models in pairs:
        small, large = (optimize(model, setting, runs=7) for model in models)
        ratio, problem = large.seconds / small.seconds, small.problem or large.problem
        rows.append([form, f"{few:,}", spent(small), f"{many:,}", spent(large)])
        work, measured = f"{many:,} against {few:,} {form}", problem or f"{figure(ratio)} times"
        targets.append(target(work, f"under {most} times the time", measured, not problem and ratio < most))
    text = "Generated graphs; the median of seven runs.\n\n" + table(["Of what", "Few", "Cost", "Many", "Cost"], rows)
    return Section("Wide and long graphs", text, targets)
