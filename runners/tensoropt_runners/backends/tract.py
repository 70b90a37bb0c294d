"""tract, with the optimizations that making a model runnable brings."""

from typing import Any

import tract

from ..case import Case


def version() -> str:
    return f"tract {tract.version()}"


def to_array(tensor: Any) -> Any:
    try:
        return tensor.to_numpy()
    except tract.TractError as error:
        # Sizes have a symbolic type, which the Python module will not even name.
        if "TDim" not in str(error):
            raise
        return tensor.convert_to(tract.DatumType.I64).to_numpy()


def run(case: Case) -> list[Any]:
    model = tract.onnx().load(str(case.model))
    names = [model.input_name(i) for i in range(model.input_count())]
    runnable = model.into_model().into_runnable()
    case.stage = "run"
    return [to_array(tensor) for tensor in runnable.run([case.feeds[name] for name in names])]
