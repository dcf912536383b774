"""The search for the first wrong node, inside If and Loop."""

import os
import pty
import subprocess

import numpy as np
import pytest

from scripts.places import DEV, WHERERAN
from tests.cli.harness import WEBGPU, check, environment, judged
from tests.cli.networks import network

SIGNATURE = "(float[2, 16] x) => (float[2, 16] y)"
BRANCHES = """[choose] NAME = If(yes)<
    then_branch = taken() => (float[2, 16] t) { p = Mul(a, w) [culprit] q = OP(p) t = Add(q, a) },
    else_branch = other() => (float[2, 16] e) { e = Neg(a) }>"""
STEPS = """[repeat] y = Loop(count, "", a)<body = step(int64 i, bool go, float[2, 16] s)
    => (bool on, float[2, 16] next) {
    on = Identity(go) grown = Add(s, one) [culprit] held = Min(grown, limit) next = Mul(held, one) }>"""
NESTED = f"""[outer] y = Loop(count, "", first)<body = step(int64 i, bool go, float[2, 16] a)
    => (bool on, float[2, 16] b) {{
    on = Identity(go) {BRANCHES.replace("NAME", "b")} }}>"""


def model_with(body, **more):
    condition = "total = ReduceSum<keepdims = 0>(x) yes = Greater(total, zero)"
    constants = {"zero": np.float32(0), "one": np.float32(1), "count": np.int64(6), "w": (2, 16)}
    return network(SIGNATURE, f"{condition} {body}", **constants, **more)


@pytest.mark.parametrize(
    ("make", "place"),
    [
        (
            lambda op: model_with("a = Sin(x) " + BRANCHES.replace("NAME", "y").replace("OP", op)),
            "the then_branch of choose",
        ),
        (
            lambda op: model_with("a = Sin(x) " + STEPS, limit=np.float32(3.5 if op == "Cos" else 99)),
            "step 3 of repeat",
        ),
        (
            lambda op: model_with("first = Sin(x) " + NESTED.replace("OP", op)),
            "the then_branch of choose, in step 1 of outer",
        ),
    ],
    ids=["if", "loop", "both"],
)
def test_the_node_is_found_in_another_export(save, make, place):
    result = judged("compare", save(make("Cos")), save(make("Tanh")), "--max-cpu-nodes", 9)
    assert result.session["first_divergence"] == "culprit"
    assert f"), in {place}\n" in result.finding("output-mismatch")


def overflowing():
    branch = "h = Cast<to = 10>(a) p = Add(h, big) [culprit] q = Add(p, big) r = Div(q, big) t = Cast<to = 1>(r)"
    body = BRANCHES.replace("NAME", "y").replace("p = Mul(a, w) [culprit] q = OP(p) t = Add(q, a)", branch)
    return model_with("a = Sin(x) " + body, big=np.float16(60000))


def test_the_node_is_found_on_a_provider(save):
    assert check(save(overflowing())).session["first_divergence"] == "culprit"


def test_a_long_comparison_shows_its_progress(save):
    screen, terminal = pty.openpty()
    models = [save(model_with(f"a = Sin(x) b = {op}(a) y = Neg(b)")) for op in ("Cos", "Tanh")]
    command = [WHERERAN, "compare", *models, "--runtime", WEBGPU]
    subprocess.run(command, env=environment(TERM="xterm"), stdout=subprocess.DEVNULL, stderr=terminal, check=False)
    shown = os.read(screen, 100_000).decode()
    for words in (
        "run 2 of at most 8 with rounding errors",
        "measuring output 1 of 1",
        "locating the mismatch: round 1",
    ):
        assert words in shown


@pytest.mark.full
def test_silero_is_searched_past_its_if():
    result = check(DEV / "silero/silero_vad/data/silero_vad.onnx")
    assert "encoder/0/reparam_conv/Conv (Conv), in the then_branch of If_0" in result.finding("output-mismatch")
