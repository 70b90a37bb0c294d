"""Writes docs/benchmarks.md."""

import os
import platform
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

from bench.measure import TENSOROPT
from bench.peer import PEERS
from bench.sections import Section, table

METHOD = """\
| Figure | How it is measured |
| --- | --- |
| Time | The whole process, one at a time. For tensoropt and `cp`, the median of up to three runs; each peer runs once, through its Python API with its defaults. `onnxruntime` is ONNX Runtime's offline optimizer at its basic level. |
| Peak memory | The process's peak resident size. The launcher sets a floor, which is what `cp` shows. |
| Nodes | All of them, in subgraphs and functions too. |
| Equal | The same types and shapes in ONNX Runtime with its optimizations off, and floats within 0.1% of each output's largest value (2% in a model with half floats). The inputs are `NAME.inputs*.npz` beside the model, or else made up. A model whose results are random is not checked. |
| Latency | The median time of a run in ONNX Runtime on one thread, with its optimizations on unless stated. |

```sh
./dev bench                          # the models in testdata/models, published ones and generated ones
./dev bench FOLDER                   # your own models in place of testdata/models
./dev bench --exports                # also export five more, which installs PyTorch
./dev bench --only weights,scaling   # some sections; the others keep this machine's last figures
```

Downloads and generated models take 12 GB in `.cache`, and a run needs 5 GB more.
"""  # noqa: E501


def machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{processor[1] if processor else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB, Linux"


def versions() -> str:
    own = subprocess.check_output([TENSOROPT, "--version"], text=True).strip()
    others = [f"{package} {version(package)}" for package in (*PEERS, "onnx")]
    return ", ".join([own, *others, f"Python {platform.python_version()}"])


def render_page(sections: list[Section]) -> str:
    targets = table(["Work", "Target", "Measured", ""], [row for section in sections for row in section.targets])
    body = "".join(f"## {section.title}\n\n{section.text}\n" for section in sections)
    return (
        f"# Benchmarks\n\nWritten by `./dev bench` on {machine()}, with {versions()}.\n\n"
        f"## Targets\n\n{targets}\n{body}## Method\n\n{METHOD}"
    )
