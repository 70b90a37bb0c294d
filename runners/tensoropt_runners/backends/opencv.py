"""OpenCV's DNN module. Outputs keep the shape and element type that OpenCV gave them."""

from typing import Any

import cv2
import numpy as np

from ..case import Array, Case


def version() -> str:
    return f"OpenCV {cv2.getVersionString()}"


def as_blob(array: Array) -> Any:
    if cv2.getVersionMajor() < 5:
        # OpenCV 4 holds every tensor as float.
        array = array.astype(np.float32)
    # A bare 3-D array would be read as an image with channels.
    return cv2.Mat(array, wrap_channels=False) if array.ndim == 3 else array


def run(case: Case) -> list[Any]:
    cv2.setNumThreads(0)
    # OpenCV 4 reads no external data.
    net = cv2.dnn.readNetFromONNX(str(case.copy_model() if cv2.getVersionMajor() < 5 else case.model))
    case.stage = "run"
    for name, array in case.feeds.items():
        net.setInput(as_blob(array), name)
    return list(net.forward(case.output_names))
