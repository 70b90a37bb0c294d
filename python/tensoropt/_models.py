"""Passes models to and from the program as files. Only a ModelProto needs onnx."""

from __future__ import annotations

import copy
import os
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onnx import ModelProto

PROTOBUF_LIMIT = 2**31 - 1


def import_onnx() -> ModuleType:
    try:
        import onnx
    except ImportError as error:
        raise ImportError("a ModelProto needs the onnx package; install it, or pass paths in and out") from error
    module: ModuleType = onnx
    return module


def _serialized(model: ModelProto) -> bytes | None:
    from google.protobuf.message import EncodeError  # type: ignore[import-untyped, unused-ignore]

    try:
        data: bytes = model.SerializeToString()
    except (EncodeError, ValueError):  # How protobuf's implementations refuse a message over the limit.
        return None
    return data if len(data) <= PROTOBUF_LIMIT else None


def as_argument(path: str | os.PathLike[str]) -> str:
    """A path that the program cannot take for an option, a command or a standard stream."""
    return os.path.join(os.curdir, path)


def as_file(model: ModelProto | str | os.PathLike[str], folder: str, name: str = "model.onnx") -> str:
    if isinstance(model, (str, os.PathLike)):
        return as_argument(model)
    if not hasattr(model, "opset_import"):
        raise TypeError(f"a model is an onnx.ModelProto or a path, not {type(model).__name__}")
    path = os.path.join(folder, name)
    data = _serialized(model)
    if data is None:
        # Saving moves the weights out of the message, so it gets a copy. onnx refuses a name that the working
        # folder has, so the name is as unique as the folder's.
        location = f"{os.path.basename(folder)}-{name}.data"
        import_onnx().save(
            copy.deepcopy(model), path, save_as_external_data=True, location=location, convert_attribute=True
        )
    else:
        with open(path, "wb") as file:
            file.write(data)
    return path
