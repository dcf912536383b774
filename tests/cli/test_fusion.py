"""Fused kernels, and the patterns that are left."""

import subprocess

import numpy as np
import pytest

from scripts import models
from scripts.places import DEV
from tests.cli.harness import check, shown
from tests.cli.networks import network, perceptron, sandwich

CPU = ("--provider", "cpu")
ONE, HALF, TWO, ROOT_TWO, SMALL = (np.float32(value) for value in (1, 0.5, 2, 2**0.5, 1e-5))
LAYER_NORM = """m = ReduceMean<axes = [-1]>(a) c = Sub(a, m) p = Pow(c, two) v = ReduceMean<axes = [-1]>(p)
    e = Add(v, small) s = Sqrt(e) n = Div(c, s) g = Mul(n, gain) b = Add(g, bias)"""
PATTERNS = {
    "layer-norm": sandwich(LAYER_NORM, two=TWO, small=SMALL, gain=(16,), bias=(16,)),
    "gelu": sandwich(
        "d = Div(a, root) e = Erf(d) s = Add(e, one) m = Mul(a, s) b = Mul(m, half)", root=ROOT_TWO, one=ONE, half=HALF
    ),
    "conv-activation": sandwich("c = Conv(a, w) b = Relu(c)", "1, 2, 8, 8", w=(2, 2, 3, 3)),
    "attention": sandwich("k = Transpose(a) s = MatMul(a, k) p = Softmax(s) b = MatMul(p, a)"),
    "group-norm": sandwich(
        "g = Reshape(a, groups) n = InstanceNormalization(g, gain, bias) b = Reshape(n, whole)",
        "1, 4, 3, 3",
        groups=[1, 2, 18],
        whole=[1, 4, 3, 3],
        gain=(2,),
        bias=(2,),
    ),
}


def counts(result, session=0):
    return {own["kind"]: (own["fused"], own["unfused"]) for own in result.report["sessions"][session]["fusions"]}


@pytest.mark.parametrize("kind", PATTERNS)
def test_each_pattern_is_found_and_is_fused_if_ort_can(save, kind):
    model = save(PATTERNS[kind])
    result = check(model, *CPU, "--setting", "optimisation=none", "-v")
    assert (counts(result), result.codes, result.status) == ({kind: (0, 1)}, ["unfused-pattern"], 0)
    (fusion,) = result.session["fusions"]
    assert 0.3 < fusion["unfused_node_share"] < 1
    assert 0 < fusion["unfused_arithmetic_share"] < 1
    assert ("raise the optimisation level" in fusion["step"]) == (kind != "group-norm")
    assert counts(check(model, *CPU)) == {kind: (0, 1) if kind in ("attention", "group-norm") else (1, 0)}


def test_lookalikes_are_no_patterns(save):
    classifier = sandwich("s = MatMul(a, w) p = Softmax(s) b = MatMul(p, w)", w=(16, 16))
    shared = network("(float[1, 2, 8, 8] x) => (y)", "c = Conv(x, w) r = Relu(c) y = Add(r, c)", w=(2, 2, 3, 3))
    for model in (classifier, shared, sandwich("m = Mul(a, a) t = Tanh(m) s = Add(t, a) b = Mul(s, a)")):
        assert check(save(model), *CPU, "--setting", "optimisation=none").session["fusions"] == []


def test_the_note_and_the_table_come_only_with_verbose(save):
    model = save(PATTERNS["attention"])
    assert (check(model, *CPU).codes, "fused" in shown(model, *CPU).lower()) == ([], False)
    assert "note[unfused-pattern]: attention runs as separate nodes in 1 place" in shown(model, *CPU, "-v")
    assert "\nFused kernels\n" in shown(model, *CPU, "-v")


def test_a_compiling_provider_has_no_count(save):
    result = check(save(perceptron()), "--provider", "openvino:device_type=CPU", runtime=DEV / "openvino")
    assert result.session["fusions"] is None


@pytest.mark.full
def test_the_step_that_it_gives_fuses_minilms_attention(tmp_path):
    result = check(models.minilm(), *CPU, "-v")
    assert counts(result) == {"attention": (0, 6), "layer-norm": (13, 0), "gelu": (6, 0)}
    command = result.finding("unfused-pattern").split("`")[1]
    subprocess.run(f"{DEV}/optimum/bin/{command}", shell=True, cwd=tmp_path, check=True)
    assert counts(check(tmp_path / "fused.onnx", *CPU))["attention"] == (6, 0)


@pytest.mark.full
def test_a_unet_has_attention_and_group_norm_left():
    found = counts(check(DEV / "pipelines/sd1", "--dim", "height=64", "--dim", "width=64"), 1)
    assert found["attention"][1] > 0
    assert found["group-norm"][1] > 0
