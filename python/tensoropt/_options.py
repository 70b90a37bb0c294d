"""The program's options as keywords: --lift-io is lift_io, and --from is from_."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from ._errors import InputError


class FileOptions(TypedDict, total=False):
    config: str | os.PathLike[str]


class InterfaceOptions(FileOptions, total=False):
    input_shape: Mapping[str, Sequence[int | str]]
    dim: Mapping[str, int]
    assume: Sequence[str]
    bind: Mapping[str, float | str | Sequence[Any]]
    expose: Sequence[str]
    outputs: Sequence[str]
    freeze_initializers: bool
    from_: Sequence[str]
    rename: Mapping[str, str]
    drop_unused_inputs: bool


class ModelOptions(InterfaceOptions, total=False):
    broadcast: Literal["implicit", "same-rank", "explicit", "flag"]
    lift_io: bool


class PipelineOptions(ModelOptions, total=False):
    broadcast_op: Literal["Expand", "Broadcast"]
    opset: int
    ir_version: int
    inline_functions: bool
    passes: Sequence[str]
    skip: Sequence[str]
    keep: Sequence[str]
    fast_math: bool
    approximate: bool
    fold_limit: int | str
    retype_io: bool
    float16: bool
    keep_float: Sequence[str]


class RewritingOptions(PipelineOptions, total=False):
    strict: bool


class ComparisonOptions(TypedDict, total=False):
    inputs: str | os.PathLike[str] | Mapping[str, Any] | Sequence[str | os.PathLike[str] | Mapping[str, Any]]
    rtol: float
    atol: float
    seed: int
    timeout: float
    backend: Literal["opencv", "openvino", "tract", "mnn", "ncnn", "qnn", "litert", "onnxruntime", "webnn"]
    python: str | os.PathLike[str]
    run: str
    serve: bool


class VerifyOptions(FileOptions, ComparisonOptions):
    pass


class OptimizeOptions(RewritingOptions, ComparisonOptions, total=False):
    verify: bool
    best_effort: bool
    external_data: bool
    summary: str | os.PathLike[str]
    explain: bool
    dump_after_each: str | os.PathLike[str]
    stop_after: int
    time_passes: bool


class DiagnoseOptions(PipelineOptions, ComparisonOptions, total=False):
    profile: str | os.PathLike[str]
    repro_dir: str | os.PathLike[str]
    max_runs: int
    best_effort: bool
    external_data: bool


def _items(value: Any) -> list[str]:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, (str, bytes, os.PathLike)):
        return [os.fsdecode(value)]
    if isinstance(value, Iterable):
        return [text for item in value for text in _items(item)]
    return [str(value).lower()]


def _literal(value: Any, is_inner: bool = False) -> str:
    """A value as --bind reads it. A flat list has no brackets, so that it can fill any shape."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, (str, bytes)):
        text = os.fsdecode(value)
        mark = "'" if '"' in text else '"'
        if is_inner and mark in text:
            raise InputError(f"a string in a list cannot hold both kinds of quotes: {text}")
        return f"{mark}{text}{mark}" if is_inner else text
    if not isinstance(value, Iterable):
        return str(value).lower()
    items = [_literal(item, is_inner=True) for item in value]
    has_brackets = is_inner or not items or items[0].startswith("[")
    return f"[{','.join(items)}]" if has_brackets else ",".join(items)


def to_flags(options: Mapping[str, Any]) -> list[str]:
    # A backend that is named is most likely installed beside this package.
    flags = [f"--python={sys.executable}"] if options.get("backend") and not options.get("python") else []
    for name, value in options.items():
        flag = "--" + name.rstrip("_").replace("_", "-")
        if value is None:
            continue
        if isinstance(value, bool):
            flags.append(flag if value else f"{flag}=false")
        elif name == "bind" and isinstance(value, Mapping):
            flags += [f"{flag}={key}={_literal(item)}" for key, item in value.items()]
        elif isinstance(value, Mapping):
            separator = ":" if name == "input_shape" else "="
            flags += [f"{flag}={key}{separator}{','.join(_items(item))}" for key, item in value.items()]
        else:
            items = _items(value)
            if name == "passes" and not items:
                items = ["none"]
            if "" in items:
                raise InputError(f"{name} cannot be an empty string")
            flags += [f"{flag}={item}" for item in items]
    return flags
