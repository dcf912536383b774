"""Which CPU nodes are harmless. A wrong answer is a false `accelerated`, or a false alarm."""

import numpy as np
import pytest

from tests.cli.harness import check
from tests.cli.networks import network, sandwich


def test_shape_arithmetic(save):
    filling = "dims = Shape(a) rows = Gather(dims, first) wanted = Concat<axis = 0>(rows, rest) b = Reshape(a, wanted)"
    result = check(save(sandwich(filling, "n, c, 4, 4", first=[0], rest=[-1])), "--allow", "software-adapter")
    assert result.judgement == ("emulated", "full", 0)
    assert result.on_cpu == [("Concat", "shape"), ("Gather", "shape")]
    assert not any(node["op"].startswith("Memcpy") for node in result.session["nodes"])


@pytest.mark.parametrize(("rows", "placement"), [(100, "full"), (100_000, "partial")])
def test_a_zero_state_is_harmless_until_it_is_large(save, rows, placement):
    model = sandwich("dims = Shape(a) zeros = ConstantOfShape(dims) b = Sub(zeros, a)", "rows, 8")
    assert check(save(model), "--dim", f"rows={rows}").session["placement"] == placement


@pytest.mark.parametrize(("width", "placement"), [(4, "partial"), (16384, "full")])
@pytest.mark.full
def test_a_large_mask_is_weighed_against_the_devices_work(save, width, placement):
    model = network(
        "(int64[1, 260] mask, float[260, n] q, float[n, 1024] k, float[1024, 260] v) => (y)",
        "square = Expand(mask, side) m = Cast<to = 1>(square) s = MatMul(q, k) t = MatMul(s, v) y = Add(t, m)",
        side=[260, 260],
    )
    result = check(save(model), "--dim", f"n={width}", "--runs", "1")
    assert result.session["placement"] == placement


BRANCHES = """y = If(go) <then_branch = yes () => (t) {{ t = {} }}, else_branch = no () => (e) {{ e = {} }}>"""


@pytest.mark.parametrize(
    ("signature", "body"),
    [
        ("(float[4] x) => (y)", "a = Neg(x) i = Cast<to = 7>(a) j = Mod(i, k) b = Cast<to = 1>(j) y = Abs(b)"),
        ("(int64[500] x, float[2] z) => (y, w)", "y = Mod(x, k) w = Neg(z)"),
        ("(int64[500] x, bool go, float[2] z) => (y, w)", "w = Neg(z) " + BRANCHES.format("Mod(x, k)", "Mod(k, x)")),
        ("(int64[50000] x) => (y)", "m = Mod(x, k) f = Cast<to = 1>(m) y = Sigmoid(f)"),
        ("(int64[1] x) => (y)", "t = Mod(table, x) s = ReduceMax<keepdims = 0>(t) f = Cast<to = 1>(s) y = Sigmoid(f)"),
        (
            "(int64[999, 1] x, int64[1, 999] z, bool go, float[2] u) => (y)",
            """y = If(go) <then_branch = yes () => (t) { t = Neg(u) }, else_branch = no () => (e) {
                   all = Mod(x, z) s = ReduceMax<keepdims = 0>(all) f = Cast<to = 1>(s) e = Mul(u, f) }>""",
        ),
    ],
    ids=["devices-result", "answer", "answer-in-branch", "large-input", "large-constant", "broadcast-not-run"],
)
def test_integer_work_that_is_real(save, signature, body):
    result = check(save(network(signature, body, k=[7], table=np.ones(100_000, np.int64))))
    assert result.session["placement"] == "partial"
    assert ("Mod", "no-kernel") in result.on_cpu
