"""Times tensoropt beside its peers and cp, and writes docs/benchmarks.md."""

import argparse
import json
import os
import time
from dataclasses import asdict
from pathlib import Path

from bench import comparison, half, large, latency, published, runtime
from bench.measure import ROOT
from bench.page import render_page
from bench.sections import Section, Setting, log

SECTIONS = {
    "folder": comparison.folder_section,
    "weights": large.weights_section,
    "scaling": large.scaling_section,
    "growth": large.growth_section,
    "gradient": latency.gradient_section,
    "latency": latency.latency_section,
    "published": comparison.published_section,
    "runtime": runtime.runtime_section,
    "attention": runtime.attention_section,
    "float16": half.half_section,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("folder", nargs="?", type=Path, default=ROOT / "testdata" / "models", help="models to time (testdata/models)")
    add("--only", metavar="A,B", default=",".join(SECTIONS), help=f"sections to run, of {', '.join(SECTIONS)}")
    add("--time-limit", metavar="SECONDS", type=float, default=120, help="for each tool on each model (120)")
    add("--exports", action="store_true", help="install PyTorch and export five more models; later runs reuse them")
    add("--prepare", action="store_true", help="only download and generate the models")
    add("--small", action="store_true", help="a trial on few and small models, which leaves docs/ alone")
    arguments = parser.parse_args()
    arguments.only = [name.strip() for name in arguments.only.split(",")]
    if unknown := [name for name in arguments.only if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}; choose from {', '.join(SECTIONS)}")
    if not any(arguments.folder.glob("*.onnx")):
        parser.error(f"there is no .onnx file in {arguments.folder}")
    if arguments.time_limit <= 0:
        parser.error("--time-limit must be above 0")
    return arguments


def prepare(setting: Setting, names: list[str]) -> None:
    if {"published", "runtime"}.intersection(names):
        published.published_models(setting)
    if "weights" in names:
        large.unchanged_models(setting)
        large.folding_models(setting)
        large.graph_alone(setting)
    if "scaling" in names:
        large.scaling_models(setting)


def main() -> None:
    arguments = parse_arguments()
    cache = Path(os.environ.get("TENSOROPT_CACHE", ROOT / ".cache"))
    results = cache / ("trial" if arguments.small else "results")
    results.mkdir(parents=True, exist_ok=True)
    docs = results if arguments.small else ROOT / "docs"
    setting = Setting(arguments.folder, cache, docs, arguments.time_limit, arguments.small)
    if arguments.exports:
        published.export_models(setting)
    prepare(setting, arguments.only)
    if arguments.prepare:
        return
    for name in arguments.only:
        start = time.monotonic()
        (results / f"{name}.json").write_text(json.dumps(asdict(SECTIONS[name](setting))))
        setting.clear_output()
        # After each section, so that a run that is cut short keeps what it has.
        saved = [results / f"{each}.json" for each in SECTIONS]
        sections = [Section(**json.loads(file.read_text())) for file in saved if file.exists()]
        (docs / "benchmarks.md").write_text(render_page(sections))
        log(f"{name} took {time.monotonic() - start:.0f} s; wrote {docs / 'benchmarks.md'}")


if __name__ == "__main__":
    main()
