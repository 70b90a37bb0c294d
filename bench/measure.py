"""What a whole process costs."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TENSOROPT = ROOT / "build" / "tensoropt"


@dataclass(frozen=True)
class Cost:
    status: int
    seconds: float
    peak_mb: float
    read_mb: float
    timed_out: bool

    @property
    def problem(self) -> str:
        return "out of time" if self.timed_out else ("failed" if self.status != 0 else "")


def run_once(command: Sequence[str | Path], limit: float) -> Cost:
    launcher = [sys.executable, "-I", "-S", str(ROOT / "bench" / "launch.py"), str(limit)]
    status, seconds, peak_kb, read = subprocess.check_output([*launcher, *map(str, command)]).split()
    return Cost(int(status), float(seconds), int(peak_kb) * 1024 / 1e6, int(read) / 1e6, float(seconds) >= limit)


def measure(
    command: Sequence[str | Path],
    limit: float,
    runs: int = 1,
    before: Callable[[], None] | None = None,
    repeat_within: float = 2,
) -> Cost:
    """The median time and the highest peak. Runs are repeated only while they have taken few enough seconds."""
    costs: list[Cost] = []
    while len(costs) < runs and sum(cost.seconds for cost in costs) < repeat_within:
        if before:
            before()
        costs.append(run_once(command, limit))
        if costs[-1].problem:
            return costs[-1]
    median = sorted(costs, key=lambda cost: cost.seconds)[len(costs) // 2]
    return replace(median, peak_mb=max(cost.peak_mb for cost in costs))
