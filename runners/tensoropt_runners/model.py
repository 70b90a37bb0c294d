"""The little of the ONNX format that runners need, since a backend's Python may lack the onnx package."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

# The fields of each message that lead to tensors, by their numbers in onnx.proto.
NESTED = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
}
MALFORMED = "not an ONNX model"


class Value(NamedTuple):
    name: str
    # None if the rank is unknown. A dim is a size, a symbol, or "" if it is unknown.
    shape: list[int | str] | None


def read_varint(data: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    raise ValueError(MALFORMED)


def fields(message: memoryview) -> Iterator[tuple[int, Any, memoryview]]:
    """Yields each field's number, its integer or its bytes, and its whole encoding."""
    at = 0
    while at < len(message):
        start = at
        key, at = read_varint(message, at)
        number, wire_type = key >> 3, key & 7
        if wire_type == 0:
            integer, at = read_varint(message, at)
            yield number, integer, message[start:at]
            continue
        size, at = read_varint(message, at) if wire_type == 2 else ({1: 8, 5: 4}.get(wire_type, -1), at)
        if not 0 <= size <= len(message) - at:
            raise ValueError(MALFORMED)
        yield number, message[at : at + size], message[start : at + size]
        at += size


def select(message: memoryview, *path: int) -> list[memoryview]:
    """The strings or messages that a path of field numbers leads to."""
    found = [message]
    for step in path:
        found = [v for parent in found for number, v, _ in fields(parent) if number == step and not isinstance(v, int)]
    return found


def text(message: memoryview, number: int) -> str:
    return "".join(str(value, "utf-8", "replace") for value in select(message, number)[-1:])


def read_dim(dim: memoryview) -> int | str:
    size = next((value for number, value, _ in fields(dim) if number == 1), None)
    return size if isinstance(size, int) and size < 2**63 else text(dim, 2)


def read_value(info: memoryview) -> Value:
    shapes = select(info, 2, 1, 2)  # type, tensor_type, shape
    return Value(text(info, 1), [read_dim(dim) for dim in select(shapes[0], 1)] if shapes else None)


def read_interface(contents: bytes) -> tuple[list[Value], list[Value], set[str]]:
    """Returns the graph's inputs, its outputs, and the names of its initializers."""
    graphs = select(memoryview(contents), 7)
    if not graphs:
        raise ValueError(MALFORMED)
    parts: dict[int, list[memoryview]] = {5: [], 11: [], 12: [], 15: []}
    for number, value, _ in (field for graph in graphs for field in fields(graph)):
        if number in parts and not isinstance(value, int):
            parts[number].append(value)
    tensors = parts[5] + [values for sparse in parts[15] for values in select(sparse, 1)]
    return list(map(read_value, parts[11])), list(map(read_value, parts[12])), {text(t, 8) for t in tensors}


def encode(number: int, payload: bytes) -> bytes:
    header = bytearray()
    for value in (number << 3 | 2, len(payload)):
        while value >= 0x80:
            header.append(value & 0x7F | 0x80)
            value >>= 7
        header.append(value)
    return bytes(header) + payload


def embed_tensor(tensor: memoryview, folder: Path) -> bytes:
    raw_data, external_data, data_location = 9, 13, 14
    if not any(number == data_location and value == 1 for number, value, _ in fields(tensor)):
        return bytes(tensor)
    entries = {text(entry, 1): text(entry, 2) for entry in select(tensor, external_data)}
    location, length = Path(os.path.normpath(entries.get("location", ""))), int(entries.get("length", -1))
    if location.is_absolute() or os.pardir in location.parts:
        raise ValueError(f"the external data {location} is outside the model's folder")
    with (folder / location).open("rb") as file:
        file.seek(int(entries.get("offset", 0)))
        data = file.read(length)
    if len(data) < length:
        raise ValueError(f"the external data {location} is too short")
    kept = [whole for number, _, whole in fields(tensor) if number not in (raw_data, external_data, data_location)]
    return b"".join([*kept, encode(raw_data, data)])


def embed(message: memoryview, kind: str, folder: Path) -> bytes:
    if kind == "tensor":
        return embed_tensor(message, folder)
    nested = NESTED[kind]
    return b"".join(
        encode(number, embed(value, nested[number], folder)) if number in nested else whole
        for number, value, whole in fields(message)
    )


def with_data_inside(model: Path) -> bytes:
    """The model's contents, with the tensors that it keeps in other files."""
    contents = model.read_bytes()
    # The key that every external tensor has.
    return embed(memoryview(contents), "model", model.parent) if b"\x0a\x08location" in contents else contents
