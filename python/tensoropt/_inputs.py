"""Passes arrays to the program as .npz files. Only arrays need numpy."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Mapping
from typing import Any


def _saved(arrays: Mapping[str, Any], path: str) -> str:
    import numpy as np

    # np.savez would take an input named "file" for its own argument.
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array))
    return path


def with_input_files(options: Mapping[str, Any], folder: str) -> dict[str, Any]:
    """The options, with a file in `folder` in place of each dict of arrays."""
    inputs = options.get("inputs")
    runs = inputs if isinstance(inputs, (list, tuple)) else [inputs]
    if not any(isinstance(run, Mapping) for run in runs):
        return dict(options)
    files = [
        _saved(run, os.path.join(folder, f"inputs{index}.npz")) if isinstance(run, Mapping) else run
        for index, run in enumerate(runs)
    ]
    return {**options, "inputs": files}
