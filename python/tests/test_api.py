import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
import tensoropt
from onnx.reference import ReferenceEvaluator
from tensoropt import _models, _options

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "testdata/example.onnx"


def parse(body, signature="(float[n,2] x) => (float[n,2] y)"):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 18]> g {signature} {{ {body} }}')


def operators(model):
    return [node.op_type for node in model.graph.node]


def python(*arguments):
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)


def test_a_proto_gives_a_new_proto_with_the_same_results():
    model = parse("t = Identity(x) y = Relu(t)")
    result = tensoropt.optimize(model, verify=True)
    assert operators(result) == ["Relu"]
    assert operators(model) == ["Identity", "Relu"]
    assert ReferenceEvaluator(result).run(None, {"x": np.float32([[-1, 2]])})[0].tolist() == [[0, 2]]


@pytest.mark.parametrize("name", ["check", "-", "--verify", "a b,é.onnx"])
def test_any_name_is_a_path(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(name).write_bytes(parse("t = Identity(x) y = Relu(t)").SerializeToString())
    assert tensoropt.optimize(name, name) == Path(name)
    assert operators(onnx.load_from_string(Path(name).read_bytes())) == ["Relu"]


@pytest.mark.parametrize("options", [{"dim": {"n": np.int64(3)}}, {"input_shape": {"x": (3, 2)}}, {"dim": "n=3"}])
def test_shapes_are_fixed(options):
    result = tensoropt.optimize(parse("y = Relu(x)"), **options)
    assert [dim.dim_value for dim in result.graph.output[0].type.tensor_type.shape.dim] == [3, 2]


def test_an_array_is_bound():
    model = parse("y = Add(x, b)", "(float[2] x, float[2] b) => (float[2] y)")
    result = tensoropt.optimize(model, bind={"b": np.float32([-1.5, 2])})
    assert ReferenceEvaluator(result).run(None, {"x": np.float32([1, 1])})[0].tolist() == [-0.5, 3]


def test_a_bound_matrix_keeps_its_shape():
    model = parse("y = Add(x, b)", "(float[1] x, float[r,c] b) => (float[r,c] y)")
    result = tensoropt.optimize(model, bind={"b": np.ones((2, 3))})
    assert list(result.graph.initializer[0].dims) == [2, 3]
    with pytest.raises(tensoropt.InputError, match="does not fit"):
        tensoropt.optimize(model, dim={"r": 3}, bind={"b": np.ones((2, 3))})


def test_bound_strings_stay_whole():
    words = ["a,b", " c", 'say "[d]"']
    result = tensoropt.optimize(parse("y = Identity(s)", "(string[n] s) => (string[n] y)"), bind={"s": words})
    assert ReferenceEvaluator(result).run(None, {})[0].tolist() == words


def test_false_turns_a_flag_off():
    unrunnable = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["my" : 1]> g (float x) => (float y) { y = my.Op(x) }'
    )
    assert operators(tensoropt.optimize(unrunnable, verify=False, rtol=1e-3)) == ["Op"]
    assert tensoropt.report(target="onnx", lift_io=False)["targets"][0]["name"] == "onnx"


@pytest.mark.parametrize("options", [{"passes": []}, {"stop_after": 0}])
def test_empty_and_zero_are_not_defaults(options):
    assert operators(tensoropt.optimize(parse("t = Identity(x) y = Relu(t)"), **options)) == ["Identity", "Relu"]


def test_a_model_over_the_limit_goes_through_external_data(monkeypatch, tmp_path):
    monkeypatch.setattr(_models, "PROTOBUF_LIMIT", 1000)
    weights = np.arange(4096, dtype=np.float32)
    model = parse("y = Add(x, w)", "(float[4096] x) => (float[4096] y)")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    before = model.SerializeToString()
    assert os.path.getsize(_models.as_file(model, str(tmp_path))) < 1000
    result = tensoropt.optimize(model)
    assert np.array_equal(onnx.numpy_helper.to_array(result.graph.initializer[0]), weights)
    assert model.SerializeToString() == before


def test_check_fails_before_optimizing_and_passes_after():
    checked = tensoropt.check(EXAMPLE, target="no-scalars")
    assert not checked
    assert ("scalar", "Sigmoid") in [(each.kind, each.op) for each in checked.violations]
    assert tensoropt.check(tensoropt.optimize(EXAMPLE, target="no-scalars", lift_io=True), target="no-scalars")


def test_report():
    targets = tensoropt.report(target=["webnn", "coreml"], op=["Softmax"])["targets"]
    assert [target["name"] for target in targets] == ["webnn", "coreml"]
    assert [(each["op"], each["scalar"]) for each in targets[0]["operators"]] == [("Softmax", "no")]
    assert tensoropt.report(onnx.load(EXAMPLE), op=["Sigmoid"])["targets"][0]["operators"][0]["scalar_nodes"] == 1


def test_inspect():
    model = parse("y = MatMul(x, w)", "(float[n,2] x) => (float[n,2] y) <float[2,2] w = {1, 2, 3, 4}>")
    assert tensoropt.inspect(model)["macs"] == "4*n"
    figures = tensoropt.inspect(model, dim={"n": 5}, top=0)
    assert (figures["parameters"], figures["macs"], figures["costliest_nodes"]) == (4, 20, [])


def test_diff():
    assert tensoropt.diff(EXAMPLE, onnx.load(EXAMPLE))["equal"]
    changes = tensoropt.diff(parse("y = Relu(x)"), parse("y = Tanh(x)"))["changes"]
    assert [(each["before"], each["after"]) for each in changes if each["area"] == "nodes"] == [("Relu", "Tanh")]


def test_a_model_is_cut_and_renamed():
    model = parse("h = Relu(x) y = Neg(h)", "(float[n,2] x, float unread) => (float[n,2] y)")
    half = tensoropt.optimize(model, from_=["h"], rename={"h": "hidden"}, verify=True)
    assert ([each.name for each in half.graph.input], operators(half)) == (["hidden"], ["Neg"])
    assert len(tensoropt.optimize(model, drop_unused_inputs=True).graph.input) == 1


def test_check_counts_partitions(tmp_path):
    (tmp_path / "t.toml").write_text("ops.Tanh.absent = true")
    checked = tensoropt.check(parse("a = Relu(x) b = Tanh(a) y = Relu(b)"), target=tmp_path / "t.toml")
    assert (checked.partitions, checked.splits) == (2, [{"op": "Tanh", "node": "b"}])


def test_verify():
    assert tensoropt.verify(EXAMPLE, tensoropt.optimize(EXAMPLE))["verdict"] == "equal"
    with pytest.raises(tensoropt.VerificationError, match="'y'") as raised:
        tensoropt.verify(parse("y = Relu(x)"), parse("y = Neg(x)"))
    assert raised.value.details["verdict"] == "different"


def test_a_target_that_cannot_be_met_raises_or_warns(tmp_path):
    model = parse("y = Det(x)", "(float[2,2] x) => (float y)")
    with pytest.raises(tensoropt.TargetError, match="no-scalars") as raised:
        tensoropt.optimize(model, tmp_path / "out.onnx", target="no-scalars")
    assert raised.value.details["violations"][0]["blocking"]
    assert not list(tmp_path.iterdir())
    with pytest.warns(tensoropt.ModelWarning, match="scalar"):
        tensoropt.optimize(model, target="no-scalars", best_effort=True)


@pytest.mark.parametrize("command", [tensoropt.optimize, tensoropt.check, tensoropt.report])
def test_bad_input_names_the_cause(command):
    with pytest.raises(tensoropt.InputError, match="absent.onnx"):
        command("absent.onnx")
    with pytest.raises(tensoropt.InputError, match="--lift-oi"):
        command(EXAMPLE, lift_oi=True)
    with pytest.raises(tensoropt.InputError, match="target"):
        command(EXAMPLE, target="")
    with pytest.raises(TypeError, match="not GraphProto"):
        command(onnx.load(EXAMPLE).graph)


@pytest.mark.parametrize("script", ["exit 3", "kill -KILL $$"])
def test_a_crash_is_an_internal_error(script, tmp_path, monkeypatch):
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("TENSOROPT_PROGRAM", str(program))
    with pytest.raises(tensoropt.InternalError, match="status"):
        tensoropt.check(EXAMPLE)


def test_paths_need_no_onnx(tmp_path):
    job = "import sys; sys.modules['onnx'] = None; import tensoropt; tensoropt.optimize(*sys.argv[1:])"
    assert python("-c", job, EXAMPLE, tmp_path / "out.onnx").returncode == 0
    assert "needs the onnx package" in python("-c", job, EXAMPLE).stderr


def test_the_module_is_the_program():
    assert python("-m", "tensoropt", "check", EXAMPLE, "--target", "no-scalars").returncode == 1


def keywords_of(function):
    parameters = dict(inspect.signature(function).parameters)
    options = parameters.pop("options").annotation.removeprefix("Unpack[").removesuffix("]")
    return {name.rstrip("_") for name in (*parameters, *getattr(_options, options).__annotations__)} - {
        "model",
        "original",
        "candidate",
    }


@pytest.mark.parametrize(
    ("command", "left_out"),
    [
        ("optimize", {"out_dir", "jobs"}),
        ("check", set()),
        ("report", {"output"}),
        ("inspect", set()),
        ("diff", set()),
        ("verify", set()),
        ("diagnose", set()),
    ],
)
def test_the_keywords_are_the_options_of_the_program(command, left_out):
    usage = python("-m", "tensoropt", *([] if command == "optimize" else [command]), "--help").stdout
    options = {name.replace("-", "_") for name in re.findall(r"^ +(?:-\w, +)?--([\w-]+)", usage, re.MULTILINE)}
    for_terminals = {"help", "version", "format", "verbose", "quiet"}
    assert keywords_of(getattr(tensoropt, command)) == options - for_terminals - left_out


def test_keywords_win_over_a_configuration_file(tmp_path):
    config = tmp_path / "tensoropt.toml"
    config.write_text('dim.n = 3\nfail-on-change = true\nout-dir = "small"\n[report]\noutput = "report.html"')
    model = parse("t = Identity(x) y = Relu(t)")
    for options, size in [({}, 3), ({"dim": {"n": 5}, "timeout": 30}, 5)]:
        result = tensoropt.optimize(model, config=config, **options)
        assert result.graph.output[0].type.tensor_type.shape.dim[0].dim_value == size
    assert not tensoropt.check(model, config=config)
    assert tensoropt.check(model, config=config, fail_on_change=False)
    assert tensoropt.report(config=config, target="webnn")["targets"][0]["name"] == "webnn"
    assert tensoropt.verify(model, model, config=config)["verdict"] == "equal"
    assert list(tmp_path.iterdir()) == [config]


def test_inputs_may_be_arrays():
    signature = "(float[n,2] file) => (float[n,2] y)"
    relu, identity = parse("y = Relu(file)", signature), parse("y = Identity(file)", signature)
    positive, mixed = {"file": np.float32([[1, 2]])}, {"file": np.float32([[1, -2]])}
    tensoropt.verify(relu, identity, inputs=positive)
    with pytest.raises(tensoropt.VerificationError):
        tensoropt.verify(relu, identity, inputs=[positive, mixed])
    assert operators(tensoropt.optimize(relu, inputs=mixed)) == ["Relu"]


@pytest.mark.parametrize("dtype", [object, str, bytes])
def test_inputs_may_be_strings(dtype):
    def matching(word):
        body = f'w = Constant<value_string = "{word}">() y = Equal(x, w)'
        return onnx.parser.parse_model(
            f'<ir_version: 10, opset_import: ["" : 19]> g (string[n] x) => (bool[n] y) {{ {body} }}'
        )

    tensoropt.verify(matching("a"), matching("b"), inputs={"x": np.array(["c", "dd"], dtype)})
    with pytest.raises(tensoropt.VerificationError):
        tensoropt.verify(matching("a"), matching("b"), inputs={"x": np.array(["dd", "b"], dtype)})


def test_inputs_may_be_bfloat16():
    bfloat16 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)
    signature = "(bfloat16[2] x) => (float[2] y)"
    plain, rectified = parse("y = Cast<to = 1>(x)", signature), parse("t = Cast<to = 1>(x) y = Relu(t)", signature)
    tensoropt.verify(plain, rectified, inputs={"x": np.array([1.5, 2], bfloat16)})
    with pytest.raises(tensoropt.VerificationError):
        tensoropt.verify(plain, rectified, inputs={"x": np.array([1.5, -2], bfloat16)})


def test_check_lists_unjudged_nodes_and_strict_fails_on_them():
    model = parse("y = Bernoulli(x)", "(float[2,2] x) => (float[2,2] y)")
    assert [each["op"] for each in tensoropt.check(model, target="opencv5").unjudged] == ["Bernoulli"]
    assert tensoropt.check(model, target="opencv5")
    assert not tensoropt.check(model, target="opencv5", strict=True)


@pytest.mark.parametrize("extension", ["json", "textproto", "pbtxt"])
def test_the_formats_of_onnx_save_are_read_and_written(extension, tmp_path):
    source, result = tmp_path / f"in.{extension}", tmp_path / f"out.{extension}"
    onnx.save(parse("t = Identity(x) y = Relu(t)"), source)
    tensoropt.optimize(source, result, verify=True)
    assert operators(onnx.load(result)) == ["Relu"]
