"""What each part of the benchmark is given, and what it hands back."""

import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Setting:
    folder: Path
    cache: Path
    docs: Path
    peer_limit: float
    small: bool

    @property
    def output(self) -> Path:
        return self.cache / "output" / "out.onnx"

    def clear_output(self) -> None:
        shutil.rmtree(self.output.parent, ignore_errors=True)
        self.output.parent.mkdir(parents=True)

    def settle_disk(self) -> None:
        self.clear_output()
        os.sync()


@dataclass
class Section:
    title: str
    text: str
    # Rows of the table of targets.
    targets: list[list[str]] = field(default_factory=list)


def target(work: str, goal: str, measured: str, met: bool) -> list[str]:
    return [work, goal, measured, "met" if met else "**missed**"]


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def cell(value: object) -> str:
        return str(value).replace("|", "\\|").replace("<", "&lt;").replace("\n", " ")

    return "".join(f"| {' | '.join(map(cell, row))} |\n" for row in [header, ["---"] * len(header), *rows])


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def log(*parts: object) -> None:
    print(*parts, file=sys.stderr, flush=True)
