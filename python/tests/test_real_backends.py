"""A small model that each real backend gets wrong, and gets right with its built-in target."""

import os

import pytest
import tensoropt

WRAP = """<ir_version: 9, opset_import: ["" : 19]> g (float[1,2,3,4] x) => (float[1,2,6,7] y)
<int64[8] pads = {0,0,1,2,0,0,2,1}> { wrapped = Pad<mode = "wrap">(x, pads) y = Relu(wrapped) }"""
OLD_SOFTMAX = """<ir_version: 6, opset_import: ["" : 11]> g (float[2,3,4] x) => (float[2,3,4] y)
{ y = Softmax<axis = 1>(x) }"""


@pytest.mark.parametrize(
    ("target", "text"), [("opencv4", OLD_SOFTMAX), ("opencv5", OLD_SOFTMAX), ("openvino", WRAP), ("tract", WRAP)]
)
def test_it_fails_before_and_is_right_after(target, text, tmp_path):
    python = os.environ.get(f"TENSOROPT_{target.upper()}_PYTHON") or pytest.skip(
        f"set TENSOROPT_{target.upper()}_PYTHON"
    )
    model, backend = tmp_path / "model.onnxtxt", {"backend": target.rstrip("45"), "python": python}
    model.write_text(text)
    assert not tensoropt.check(model, target=target)
    with pytest.raises(tensoropt.VerificationError):
        tensoropt.verify(model, model, **backend)
    assert tensoropt.check(tensoropt.optimize(model, tmp_path / "out.onnx", target=target, **backend), target=target)
