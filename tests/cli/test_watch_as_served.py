"""`gate --watch` judges a model as the service really uses it, and not only as the gate checked it."""

import numpy as np
import pytest

from scripts import models
from scripts.places import DEV
from tests.cli.harness import check, whereran
from tests.cli.networks import network, perceptron
from tests.cli.test_watch_gated import Gated
from tests.cli.watching import ON_SOFTWARE, script, watch

STRICT = ["--strict", *ON_SOFTWARE]


@pytest.fixture
def gated(tmp_path, save):
    return Gated(tmp_path, save)


def test_a_cpu_model_that_stands_in_for_one_that_did_not_load(gated):
    gated.save(perceptron("Tanh"), "small.onnx")
    gated.configure('path = "m.onnx"', 'path = "small.onnx"\nproviders = ["cpu"]')
    body = """
        try:
            session = ort.InferenceSession("not/mounted.onnx", webgpu())
        except Exception:
            session = ort.InferenceSession("small.onnx", providers=CPU)
        session.run(None, X)
    """
    result = gated.serve(*gated.python(body))
    assert (result.status, "warning[model-not-seen]" in result.stderr) == (1, True)


def test_graph_capture_with_inputs_on_the_host(save):
    body = """
        options = ort.SessionOptions()
        options.add_session_config_entry("ep.webgpuexecutionprovider.enableGraphCapture", "1")
        ort.InferenceSession(MODEL, options, providers=["WebGpuExecutionProvider"]).run(None, X)
        print("serving")
    """
    result = watch(*script(save(perceptron()), body), flags=STRICT, wheels=DEV / "wheel-webgpu-1.27")
    assert (result.status, result.stdout) == (3, "serving\n")
    assert "graph capture is on" in result.finding("outputs-unchecked")


@pytest.mark.parametrize(("providers", "status"), [("webgpu", 3), ("webgpu:enableInt64=1", 0)])
def test_an_option_that_narrows_the_arithmetic_must_be_the_gates_too(gated, providers, status):
    gated.configure(f'path = "m.onnx"\nproviders = ["{providers}"]')
    result = gated.serve(*gated.python('ort.InferenceSession(MODEL, webgpu(enableInt64="1")).run(None, X)'))
    assert (result.status, "webgpu with enableInt64" in result.stderr) == (status, status == 3)


def masked_picture():
    """The mask is prepared on the CPU, which is harmless only while it is small."""
    signature = "(float[1, 3, height, width] x, int64[1, 1, height, width] mask) => (y)"
    body = "e = Add(one, mask) f = Cast<to = 1>(e) m = Mul(x, f) y = Conv(m, w)"
    return network(signature, body, one=1, w=(4, 3, 3, 3))


def serving(*sides):
    return f"""
        session = ort.InferenceSession(MODEL, webgpu())
        for side in {sides}:
            session.run(None, {{"x": np.ones((1, 3, side, side), "f"), "mask": np.ones((1, 1, side, side), "i8")}})
            print(side)
    """


@pytest.mark.parametrize(
    ("sides", "status", "served"), [((64, 32), 0, "64 32"), ((512,), 1, ""), ((32, 512), 1, "32 512")]
)
def test_shape_work_is_judged_at_the_sizes_that_are_served(save, sides, status, served):
    result = watch(*script(save(masked_picture()), serving(*sides)), flags=STRICT)
    assert (result.status, result.stdout.split(), "cpu-nodes" in result.codes) == (status, served.split(), status == 1)


def with_a_switch(factor):
    scaled = "t () => (float16[4, 64] u) { m = Mul(e, k) n = Mul(m, k) d = Div(n, k) u = Div(d, k) }"
    plain = "f () => (float16[4, 64] v) { v = Abs(e) }"
    body = f"e = Sigmoid(x) y = If<then_branch = {scaled}, else_branch = {plain}>(use_cache_branch)"
    signature = "(float16[4, 64] x, bool[1] use_cache_branch) => (float16[4, 64] y)"
    return network(signature, body, k=np.full((4, 64), factor, np.float16))


def test_the_branch_that_a_generated_switch_turns_off_is_compared_too(save):
    assert "also with use_cache_branch = 1" in check(save(with_a_switch(3))).session["outputs"]["detail"]
    assert "y (with use_cache_branch = 1)" in check(save(with_a_switch(300))).finding("output-mismatch")


def test_a_branch_that_did_not_run_is_said_not_to_be_covered(save, tmp_path):
    np.save(switch := tmp_path / "switch.npy", [False])
    result = check(save(with_a_switch(300)), "--inputs", f"use_cache_branch={switch}")
    assert "does not cover 4 nodes in branches that did not run" in result.session["outputs"]["detail"]


@pytest.mark.full
def test_both_branches_of_a_merged_decoder_match():
    outputs = check(models.whisper("decoder_model_merged.onnx")).session["outputs"]
    assert (outputs["result"], "also with use_cache_branch = 1" in outputs["detail"]) == ("match", True)


def test_a_url_that_is_given_as_the_model_is_not_kept(save):
    body = "ort.InferenceSession('https://user:hunter2@models.invalid/m.onnx?sig=hunter3', providers=CPU)"
    result = watch(*script(save(perceptron()), body))
    assert ("hunter" in result.saved, result.session["model"]) == (False, "(a URL)")


@pytest.mark.parametrize("command", [("gate", "--watch"), ("watch",)])
def test_an_assignment_in_the_place_of_the_program_is_cut(gated, command):
    refusal = whereran(*command, "--", "API_KEY=hunter2", "python", cwd=gated.folder).refusal()
    assert ("API_KEY=..." in refusal, "hunter2" in refusal) == (True, False)
