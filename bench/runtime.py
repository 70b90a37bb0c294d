"""How fast published models run after --target onnxruntime, beside the runtime's own transformer optimizer."""

import logging
import shutil
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.comparison import mean, models_in, tolerance_for
from bench.latency import optimized
from bench.published import published_models
from bench.running import Feed, agree, all_nodes, feeds_for, isolated, open_session, results_of, times_in_turns
from bench.sections import Section, Setting, figure, log, table, target

SLOW_FUSION = "SkipLayerNormFusion"
# Its result is compared here, not its own time, so --time-limit does not apply.
PEER_LIMIT = 120
# The optimizer must be told the family. It takes any other model for a BERT.
FAMILIES = {
    "gpt2": "gpt2",
    "llama": "gpt2",
    "qwen": "gpt2",
    "SmolLM": "gpt2",
    "bart": "bart",
    "whisper": "bart",
    "swin": "swin",
    "vit": "vit",
}


@dataclass
class Shares:
    milliseconds: float
    default: float
    default_without_fusion: float
    targeted: float
    peer: float | None


def run_peer(model: Path, result: Path) -> bool:
    from onnxruntime.transformers.optimizer import optimize_model

    logging.disable()
    family = next((family for start, family in FAMILIES.items() if model.name.startswith(start)), "bert")
    optimize_model(str(model), model_type=family, opt_level=0).save_model_to_file(str(result))
    return True


def results_for(model: Path, setting: Setting) -> dict[str, Path]:
    """Only those that agree with the original."""
    folder = setting.cache / "runtime"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, flags in {"default": [], "targeted": ["--target", "onnxruntime"]}.items():
        if result := optimized(model, setting, *flags):
            result.rename(folder / f"{name}.onnx")
    isolated(run_peer, model, folder / "peer.onnx", limit=PEER_LIMIT)
    feeds, tolerance = feeds_for(model), tolerance_for(model)
    wanted = isolated(results_of, model, feeds)
    runs = {path: isolated(results_of, path, feeds) for path in folder.glob("*.onnx")}
    return {path.stem: path for path, got in runs.items() if wanted and got and agree(wanted, got, tolerance)}


def race(model: Path, results: dict[str, Path], feed: Feed, seconds: float) -> Shares:
    sessions: dict[str, Any] = {name: open_session(path, True) for name, path in {"original": model, **results}.items()}
    sessions |= {
        f"{name} unfused": open_session(path, True, [SLOW_FUSION])
        for name, path in (("original", model), ("default", results["default"]))
    }
    times = dict(zip(sessions, times_in_turns(list(sessions.values()), feed, seconds, least_turns=7), strict=True))

    def share(name: str, whole: str = "original") -> float:
        return statistics.median(a / b for a, b in zip(times[name], times[whole], strict=True))

    peer = share("peer") if "peer" in times else None
    return Shares(
        1000 * statistics.median(times["original"]),
        share("default"),
        share("default unfused", "original unfused"),
        share("targeted"),
        peer,
    )


def runtime_section(setting: Setting) -> Section:
    measured: dict[str, Shares] = {}
    missing = []
    for model in published_models(setting):
        results = results_for(model, setting)
        is_sound = {"default", "targeted"} <= results.keys()
        shares = (
            isolated(race, model, results, feeds_for(model)[0], 1 if setting.small else 8, limit=600)
            if is_sound
            else None
        )
        log(model.stem, shares)
        if shares:
            measured[model.stem] = shares
        else:
            missing.append(model.stem)
    every = measured.values()
    lacking = f"; no equal result for {', '.join(missing)}" if missing else ""
    goals = [
        ("`--target onnxruntime`, geometric mean", 0.92, mean([each.targeted for each in every])),
        ("`--target onnxruntime`, worst", 1.03, max((each.targeted for each in every), default=float("nan"))),
        (
            "`--target onnxruntime`, furthest behind the transformer optimizer",
            0.03,
            max((each.targeted - each.peer for each in every if each.peer), default=float("nan")),
        ),
        (
            f"No flags, worst with {SLOW_FUSION} off",
            1.03,
            max((each.default_without_fusion for each in every), default=float("nan")),
        ),
    ]
    rows = [
        [
            name,
            figure(each.milliseconds),
            *(
                f"{share:.2f}" if share else "no equal result"
                for share in (each.default, each.default_without_fusion, each.targeted, each.peer)
            ),
        ]
        for name, each in measured.items()
    ]
    header = [
        "Model",
        "Original, ms",
        "No flags",
        f"The same, {SLOW_FUSION} off",
        "`--target onnxruntime`",
        "Transformer optimizer",
    ]
    return Section(
        "Published models in ONNX Runtime",
        "Shares of the original's time. All versions take turns, for 8 s and at least seven turns, "
        "and a share is the median of the turns' shares. The inputs are in `bench/published.py`: "
        "128 tokens for the text models, and for SmolLM2 one token after 256. "
        f"The transformer optimizer has {PEER_LIMIT} s for each.\n\n" + table(header, rows),
        [
            target(
                f"{len(measured)} published models: {work}",
                f"at most {most} of the original's time",
                f"{got:.3f}{lacking}",
                got <= most and not missing,
            )
            for work, most, got in goals
        ],
    )


def count_attentions(model: Path) -> int:
    return sum(node.op_type.endswith("Attention") and node.domain in ("", "com.microsoft") for node in all_nodes(model))


def attention_section(setting: Setting) -> Section:
    rows = []
    for model in models_in(setting):
        if not any(node.op_type == "Softmax" for node in all_nodes(model)):
            continue
        results = results_for(model, setting)
        counts = [count_attentions(results[name]) if name in results else None for name in ("targeted", "peer")]
        left = (
            sum(node.op_type == "Softmax" for node in all_nodes(results["targeted"])) if "targeted" in results else None
        )
        log(model.stem, counts)
        if any(counts) or left != 1:
            rows.append(
                [model.stem, *("no equal result" if count is None else count for count in (counts[0], left, counts[1]))]
            )
    header = ["Model", "`--target onnxruntime`", "Softmax nodes left", "Transformer optimizer"]
    return Section("Fused attentions", "In the folder's transformers.\n\n" + table(header, rows))
