"""Timing, and the comparison with the CPU."""

import numpy as np

from tests.cli.harness import check
from tests.cli.networks import network, perceptron, sandwich


def test_timing(save):
    timing = check(save(perceptron()), "--runs", "7").session["timing"]
    assert timing["runs"] == 7
    assert 0 < timing["p50_ms"] <= timing["p95_ms"]
    assert min(timing["load_ms"], timing["first_run_ms"], timing["cpu_p50_ms"]) > 0


def test_a_float16_overflow_is_traced_to_its_node(save):
    filling = """e = Exp(a) [large] p = Mul(e, k) [too_large] q = Mul(p, k)
                 [smaller] r = Div(q, k) [back] b = Div(r, k)"""
    result = check(save(sandwich(filling, element="float16", k=np.full((2, 16), 900, np.float16))))
    assert result.session["placement"] == "full"
    assert result.session["outputs"]["first_wrong_node"] == "too_large"
    assert "float16 overflows" in result.finding("output-mismatch")


def test_float16_rounding_is_no_alarm(save):
    weights = np.random.default_rng(1).normal(0, 0.1, (256, 256)).astype(np.float16)
    model = sandwich("h = MatMul(a, w) t = Tanh(h) b = MatMul(t, w)", "8, 256", "float16", w=weights)
    outputs = check(save(model)).session["outputs"]
    assert outputs["result"] == "match"
    assert 1e-4 < outputs["largest_error"] < outputs["tolerance"]


def test_graph_capture_is_left_out_of_runs_whose_tensors_are_on_the_host(save):
    result = check(save(perceptron()), "--provider", "webgpu:enableGraphCapture=1")
    assert result.session["outputs"]["result"] == "match"


def test_a_model_with_no_cpu_kernel_has_no_reference(save):
    model = network("(float[1, 4, 320] x) => (y)", "y = com.microsoft.BiasAdd(x, bias, x)", bias=(320,))
    result = check(save(model), "--allow", "software-adapter")
    assert result.judgement == ("emulated", "full", 3)
    assert result.session["outputs"]["result"] == "not-compared"
    assert "there is no reference" in result.finding("outputs-unchecked")


def test_a_random_model_is_not_called_wrong(save):
    result = check(save(sandwich("noise = RandomNormalLike(a) b = Add(a, noise)")))
    assert "the model is random" in result.finding("outputs-unchecked")
    assert "output-mismatch" not in result.codes
