import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx.reference import ReferenceEvaluator

RUNNERS = Path(__file__).parents[2] / "runners"
RUN = [sys.executable, RUNNERS / "run.py"]
NAMES = ["opencv", "openvino", "tract", "mnn", "ncnn", "qnn", "litert", "onnxruntime"]
REAL = ["opencv4", "opencv5", *NAMES[1:], "webnn"]

# Stands in for ONNX Runtime. It returns its inputs, unless the model's file name asks for a fault.
MOCK = """
import os, pathlib, sys, time

__version__ = "0.1"
print("ok")
runs = []

class SessionOptions: pass
def disable_telemetry_events(): pass

class InferenceSession:
    def __init__(self, model, options, providers):
        self.fault = pathlib.Path(model).stem
        if self.fault == "refuse": raise RuntimeError("no\\nok\\n  such   operator")

    def run(self, names, feeds):
        assert not runs, "state has leaked"
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
        runs.append(self)
        pathlib.Path("litter").touch()
        if self.fault == "crash": os.abort()
        if self.fault == "exit": os._exit(0)
        if self.fault == "quit": sys.exit(3)
        if self.fault == "nothing": return [None]
        if self.fault == "few": return []
        if self.fault == "chatter":
            os.write(1, b"error: chatter\\n")
            print("ok", os.read(0, 99))
        if self.fault == "hang":
            pathlib.Path("../pid.part").write_text(str(os.getpid()))
            os.rename("../pid.part", "../pid")
            time.sleep(60)
        return list(feeds.values())
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "a case").mkdir()
    monkeypatch.chdir(tmp_path / "a case")


@pytest.fixture
def mock(tmp_path, monkeypatch):
    (tmp_path / "onnxruntime.py").write_text(MOCK)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    save_arrays("in.npz", {"x": np.float32([1, 2])})
    return [*RUN, "onnxruntime"]


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> g {graph}')


def identity(name):
    onnx.save(parse("(float[2] x) => (float[2] y) { y = Identity(x) }"), f"{name}.onnx")
    return f"{name}.onnx\tin.npz\tout.npz"


def save_arrays(path, arrays):
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)


def call(*command, requests=()):
    text = "".join(f"{request}\n" for request in requests)
    return subprocess.run(command, input=text, capture_output=True, text=True, timeout=300)


def answers(command, *requests):
    done = call(*command, "--serve", requests=requests)
    assert done.returncode == 0, done.stderr
    assert not list(Path().glob("runner-*"))
    return done.stdout.splitlines()


def test_the_version_is_one_line(mock):
    done = call(*mock, "--version")
    assert (done.returncode, done.stdout) == (0, "ONNX Runtime 0.1\n")


@pytest.mark.parametrize("name", NAMES)
def test_a_missing_backend_gets_its_install_line(name):
    # -S hides every package, NumPy included.
    done = call(sys.executable, "-S", "-E", RUNNERS / "run.py", name, "--version")
    assert (done.returncode, done.stdout) == (2, "")
    assert " -m pip install " in done.stderr.splitlines()[-1]


def test_a_broken_backend_says_why(mock, tmp_path):
    (tmp_path / "onnxruntime.py").write_text("raise OSError('no libGL')")
    done = call(*mock, "--serve")
    assert done.returncode == 2
    assert "no libGL" in done.stderr and done.stderr.endswith("pip install onnxruntime\n")


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_webnn_says_how_to_get_its_packages_and_chrome():
    for script in RUNNERS.glob("*.mjs"):
        shutil.copy(script, ".")
    done = call("node", "webnn.mjs", "--chrome", "absent", "--version")
    assert (done.returncode, done.stdout) == (2, "")
    assert all(word in done.stderr.splitlines()[-1] for word in ("npm install", "TENSOROPT_CHROME"))


def test_every_fault_gets_one_answer_and_the_next_case_runs(mock):
    expected = {
        "crash": "error: crash: signal 6",
        "exit": "error: crash: exit status 0",
        "quit": "error: run: exit status 3",
        "refuse": "error: load: no ok such operator",
        "nothing": "error: run: the backend returned no tensor for y",
        "few": "error: run: the backend returned 0 outputs of 1",
        "chatter": "ok",
        "sound": "ok",
    }
    assert answers(mock, *map(identity, expected)) == list(expected.values())
    assert np.load("out.npz")["y"].tolist() == [1, 2]


def test_bad_requests_are_answered(mock):
    identity("m")
    Path("cut.onnx").write_bytes(Path("m.onnx").read_bytes()[:20])
    save_arrays("none.npz", {})
    expected = {
        "": "request",
        "absent.onnx in.npz out.npz": "load",
        "cut.onnx in.npz out.npz": "load",
        "m.onnx m.onnx out.npz": "inputs",
        "m.onnx none.npz out.npz": "inputs",
        "m.onnx in.npz absent/out.npz": "outputs",
    }
    got = answers(mock, *(request.replace(" ", "\t") for request in expected))
    assert [answer.split(": ")[1] for answer in got] == list(expected.values())


def test_a_single_case_answers_by_its_exit_status(mock):
    assert call(*mock, *identity("sound").split("\t")).returncode == 0
    done = call(*mock, *identity("crash").split("\t"))
    assert (done.returncode, done.stdout, done.stderr.splitlines()[-1]) == (1, "", "crash: signal 6")


def test_odd_names_keep_the_models_order(mock):
    names = ["file", "/a/b:0", "größe 1", "x", "x.npy"]
    inputs = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.INT64, []) for name in [*names, "default"]]
    default = onnx.numpy_helper.from_array(np.array(0), "default")
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "g", inputs, inputs[4::-1], [default])), "m.onnx")
    save_arrays("in.npz", {name: np.array(names.index(name)) for name in sorted(names)})
    assert answers(mock, "m.onnx\tin.npz\tout.npz") == ["ok"]
    with zipfile.ZipFile("out.npz") as archive:
        assert [np.load(archive.open(f"{name}.npy")).tolist() for name in names] == [4, 3, 2, 1, 0]


@contextmanager
def hanging(command):
    with subprocess.Popen([*command, *identity("hang").split("\t")]) as runner:
        try:
            while not Path("pid").exists():
                assert runner.poll() is None
                time.sleep(0.01)
            yield runner, int(Path("pid").read_text())
        finally:
            runner.terminate()


def test_a_case_stays_in_the_process_group_and_ends_with_its_runner(mock):
    with hanging(mock) as (runner, child):
        assert os.getpgid(child) == os.getpgrp()
    assert runner.returncode == 128 + signal.SIGTERM
    assert not Path(f"/proc/{child}").exists()
    assert not list(Path().glob("runner-*"))


def test_the_opencv_script_keeps_its_time_limit(mock, tmp_path):
    (tmp_path / "cv2.py").write_text("import time\ndef setNumThreads(count): time.sleep(60)")
    command = [sys.executable, RUNNERS / "opencv.py", "--timeout", "0.1"]
    assert answers(command, identity("m")) == ["error: timeout: no result after 0.1 s"]


def test_external_data_is_embedded_wherever_it_is(monkeypatch):
    monkeypatch.syspath_prepend(RUNNERS)
    from tensoropt_runners.model import with_data_inside

    tensor = onnx.numpy_helper.from_array(np.arange(99, dtype=np.float32), "w")
    branch = onnx.helper.make_graph([onnx.helper.make_node("Constant", [], ["c"], value=tensor)], "b", [], [])
    node = onnx.helper.make_node("If", ["x"], ["y"], then_branch=branch)
    model = onnx.helper.make_model(onnx.helper.make_graph([node], "g", [], [], [tensor]))
    expected = model.SerializeToString()
    onnx.save(model, "m.onnx", save_as_external_data=True, location="w.bin", size_threshold=0, convert_attribute=True)
    assert onnx.load_from_string(with_data_inside(Path("m.onnx"))).SerializeToString() == expected
    os.truncate("w.bin", 500)
    with pytest.raises(ValueError, match="too short"):
        with_data_inside(Path("m.onnx"))
    Path("m.onnx").write_bytes(Path("m.onnx").read_bytes().replace(b"w.bin", b"../wb"))
    with pytest.raises(ValueError, match="outside"):
        with_data_inside(Path("m.onnx"))


def real(backend):
    setting = "TENSOROPT_CHROME" if backend == "webnn" else f"TENSOROPT_{backend.upper()}_PYTHON"
    if not os.environ.get(setting):
        pytest.skip(f"set {setting}")
    if backend == "webnn":
        return ["node", RUNNERS / "webnn.mjs"]
    return [os.environ[setting], RUNNERS / "run.py", backend.rstrip("45")]


def real_case(name, graph, **saving):
    """Returns the request and the expected outputs. The model has the weights `w`."""
    model, random = parse(graph), np.random.default_rng(0)
    model.graph.initializer.append(onnx.numpy_helper.from_array(random.standard_normal((4, 4, 1, 1), np.float32), "w"))
    shapes = {v.name: [dim.dim_value for dim in v.type.tensor_type.shape.dim] for v in reversed(model.graph.input)}
    feeds = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    expected = dict(zip((v.name for v in model.graph.output), ReferenceEvaluator(model).run(None, feeds), strict=True))
    onnx.save(model, f"{name}.onnx", **saving)
    save_arrays(f"{name}.in.npz", feeds)
    return f"{name}.onnx\t{name}.in.npz\t{name}.out.npz", expected


@pytest.mark.parametrize("backend", REAL)
def test_a_real_backend_runs_and_refuses(backend):
    command = real(backend)
    assert len(call(*command, "--version").stdout.splitlines()) == 1
    wide, cube = "float[1,4,5,6]", "float[1,4,4,4]"
    body = '{ c = Conv(z, w) "/y:0" = Sigmoid(c) d = Sub(z, "a.1") }'
    cases = {
        "names": real_case("names", f'({wide} z, {wide} "a.1") => ({wide} "/y:0", {wide} d) {body}'),
        # Its shape does not show whether the channels come first or last.
        "cube": real_case("cube", f"({cube} x) => ({cube} y) {{ c = Conv(x, w) y = Sigmoid(c) }}"),
        "external": real_case(
            "external", f"({wide} x) => ({wide} y) {{ y = Conv(x, w) }}", save_as_external_data=True, size_threshold=0
        ),
    }
    onnx.save(parse(f"({cube} x) => ({cube} y) {{ y = NoSuchOperator(x) }}"), "bad.onnx")
    refusal, *rest = answers(command, "bad.onnx\tcube.in.npz\tbad.npz", *(request for request, _ in cases.values()))
    assert refusal.startswith("error: ") and rest == ["ok"] * len(cases)
    for name, (_, expected) in cases.items():
        got = np.load(f"{name}.out.npz")
        assert set(got) == set(expected)
        for output, array in expected.items():
            np.testing.assert_allclose(got[output], array, atol=2e-2 if backend == "qnn" else 1e-4)


def test_qnn_does_not_fall_back_to_the_cpu():
    request, _ = real_case("m", "(float[3,3] x) => (float y) { y = Det(x) }")
    assert "fallback" in answers(real("qnn"), request)[0]


def test_tract_gives_sizes_as_integers():
    request, _ = real_case("m", "(float[2,3] x) => (int64[2] y) { y = Shape(x) }")
    assert answers(real("tract"), request) == ["ok"]
    assert np.load("m.out.npz")["y"].tolist() == [2, 3]


@pytest.mark.parametrize(("backend", "reporter"), [("openvino", "telemetry"), ("mnn", "MNN.tools")])
def test_the_modules_that_report_usage_are_not_loaded(backend, reporter):
    code = f"import sys, tensoropt_runners.backends.{backend}; print([n for n, m in sys.modules.items() if m])"
    done = subprocess.run([real(backend)[0], "-c", code], cwd=RUNNERS, capture_output=True, text=True, check=True)
    assert "numpy" in done.stdout and reporter not in done.stdout
