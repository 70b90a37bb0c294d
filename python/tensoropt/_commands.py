from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, overload

from ._inputs import with_input_files
from ._models import as_argument, as_file, import_onnx
from ._options import (
    DiagnoseOptions,
    FileOptions,
    InterfaceOptions,
    ModelOptions,
    OptimizeOptions,
    RewritingOptions,
    VerifyOptions,
    to_flags,
)
from ._program import run

if TYPE_CHECKING:
    from typing import TypeAlias

    from onnx import ModelProto
    from typing_extensions import Unpack

    AnyPath: TypeAlias = str | os.PathLike[str]
    Model: TypeAlias = ModelProto | AnyPath


@dataclass(frozen=True)
class Violation:
    kind: str
    blocking: bool
    op: str
    node: str
    reason: str
    remedy: str


@dataclass(frozen=True)
class CheckResult:
    """True if the model passes."""

    passed: bool
    violations: list[Violation]
    # The nodes of which the profile says nothing, each with its "op", "node" and "reason".
    unjudged: list[dict[str, str]] = field(default_factory=list)
    # How many pieces the target would run, and the nodes between them, each with its "op" and "node".
    partitions: int = 1
    splits: list[dict[str, str]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return self.passed


@overload
def optimize(
    model: Model, output: None = None, *, target: AnyPath | None = None, **options: Unpack[OptimizeOptions]
) -> ModelProto: ...
@overload
def optimize(
    model: Model, output: AnyPath, *, target: AnyPath | None = None, **options: Unpack[OptimizeOptions]
) -> Path: ...
def optimize(
    model: Model, output: AnyPath | None = None, *, target: AnyPath | None = None, **options: Unpack[OptimizeOptions]
) -> ModelProto | Path:
    """Returns a new model that is smaller and legal for the target. With `output`, writes it and returns that path."""
    with TemporaryDirectory(prefix="tensoropt-") as folder:
        arguments = [as_file(model, folder), *to_flags({"target": target, **with_input_files(options, folder)})]
        if output is not None:
            run([*arguments, "-o", as_argument(output)])
            return Path(output)
        onnx = import_onnx()
        result = os.path.join(folder, "optimized.onnx")
        run([*arguments, "-o", result])
        return onnx.load(result)


def check(
    model: Model,
    *,
    target: AnyPath | None = None,
    fail_on_change: bool | None = None,
    **options: Unpack[RewritingOptions],
) -> CheckResult:
    """Lists what the target refuses. A model that fails raises nothing."""
    flags = to_flags({"target": target, "fail_on_change": fail_on_change, **options})
    with TemporaryDirectory(prefix="tensoropt-") as folder:
        (checked,) = run(["check", as_file(model, folder), *flags], may_fail_check=True)["models"]
    violations = [Violation(*(each[part.name] for part in fields(Violation))) for each in checked["violations"]]
    return CheckResult(checked["passed"], violations, checked["unjudged"], checked["partitions"], checked["splits"])


def report(
    model: Model | None = None,
    *,
    target: AnyPath | Sequence[AnyPath] | None = None,
    op: Sequence[str] = (),
    lowerings: bool | None = None,
    **options: Unpack[ModelOptions],
) -> dict[str, Any]:
    """Returns the JSON report of which operators take scalars, on the targets or in a model; or of the lowerings."""
    with TemporaryDirectory(prefix="tensoropt-") as folder:
        paths = [] if model is None else [as_file(model, folder)]
        return run(
            ["report", *paths, "--output=-", *to_flags({"target": target, "op": op, "lowerings": lowerings, **options})]
        )


def inspect(model: Model, *, top: int | None = None, **options: Unpack[InterfaceOptions]) -> dict[str, Any]:
    """Returns the model's interface, operators, parameters, multiply-adds and peak memory."""
    with TemporaryDirectory(prefix="tensoropt-") as folder:
        return run(["inspect", as_file(model, folder), *to_flags({"top": top, **options})])


def diff(original: Model, candidate: Model, **options: Unpack[FileOptions]) -> dict[str, Any]:
    """Returns whether the models are "equal", and the "changes". Models that differ raise nothing."""
    with TemporaryDirectory(prefix="tensoropt-") as folder:
        paths = [as_file(original, folder, "original.onnx"), as_file(candidate, folder, "candidate.onnx")]
        return run(["diff", *paths, *to_flags(options)], may_fail_check=True)


def verify(
    original: Model, candidate: Model, *, assume: Sequence[str] = (), **options: Unpack[VerifyOptions]
) -> dict[str, Any]:
    """Runs both models, and returns each output's error. Raises VerificationError unless they agree."""
    with TemporaryDirectory(prefix="tensoropt-") as folder:
        paths = [as_file(original, folder, "original.onnx"), as_file(candidate, folder, "candidate.onnx")]
        return run(["verify", *paths, *to_flags({"assume": assume, **with_input_files(options, folder)})])


def diagnose(
    model: Model, output: AnyPath | None = None, *, target: AnyPath | None = None, **options: Unpack[DiagnoseOptions]
) -> dict[str, Any]:
    """Runs the model on a backend. Returns whether it is "right" in the end, and the "faults"; those raise nothing."""
    with TemporaryDirectory(prefix="tensoropt-") as folder:
        flags = to_flags({"target": target, **with_input_files(options, folder)})
        destination = [] if output is None else ["-o", as_argument(output)]
        return run(["diagnose", as_file(model, folder), *flags, *destination, "--quiet"], may_fail_check=True)
