"""A result must also be right for the inputs that fix has not seen."""

import numpy as np
import onnx
import pytest

from tests.cli import fixable
from tests.cli.fixable import between, run_on_cpu
from tests.cli.fixing import CUDA, OLD_CUDA, WEBGPU, fix
from tests.cli.networks import network

LAST = "ArgMax<axis = 1, select_last_index = 1>"


def normal(*shape):
    return np.random.default_rng(3).normal(size=shape).astype(np.float32)


@pytest.fixture
def same(save, tmp_path):
    def compare(model, target, *samples, flags=()):
        result = fix(original := save(model), fixed := tmp_path / "fixed.onnx", *target, *flags)
        assert result.report["fix"]["rewrites"], result.report["fix"]
        for inputs in samples:
            np.testing.assert_allclose(
                run_on_cpu(fixed, **inputs), run_on_cpu(original, **inputs), atol=1e-5, strict=True
            )

    return compare


def test_a_declared_shape_that_was_the_exporters_example(same, tmp_path):
    body = f"r = Slice(x, zero, n, one) y = {LAST}(r)"
    model = network("(float[1, 64] x, int64[1] n) => (int64[1, 1] y)", body, zero=[0], one=[1])
    model.graph.value_info.append(onnx.helper.make_tensor_value_info("r", onnx.TensorProto.FLOAT, [1, 32]))
    np.save(example := tmp_path / "n.npy", [32])
    x = np.arange(64, dtype=np.float32)[None]
    same(model, CUDA, {"x": x, "n": np.array([16])}, flags=("--inputs", f"n={example}"))


def test_a_tensor_that_outgrows_its_declared_shape_in_a_loop(same):
    body = f"""y, ks = Loop<body = b (int64 i, bool go, float[1, 2] s)
        => (bool on, float[1, longer] t, int64[1, 1] k)
        {{ on = Identity(go) k = {LAST}(s) t = Concat<axis = 1>(s, x) }}>(n, "", x)"""
    model = network("(int64 n, float[1, 2] x) => (int64[turns, 1, 1] ks, float[1, width] y)", body)
    same(model, CUDA, {"n": np.array(3), "x": np.float32([[0, 1]])})


@pytest.mark.parametrize("masked", [False, np.float32("-inf"), np.finfo(np.float32).min], ids=str)
@pytest.mark.parametrize("is_causal", [0, 1])
def test_a_row_of_attention_in_which_every_key_is_masked(same, masked, is_causal):
    signature = f"(float[1, 2, 3, 4] x, {'bool' if masked is False else 'float'}[3, 3] mask) => (float[1, 2, 3, 4] y)"
    model = network(signature, f"q = Neg(x) y = Attention<is_causal = {is_causal}>(q, q, q, mask)", opset=23)
    mask = np.where([[1, 1, 1], [1, 1, 0], [0, 0, 0]], masked, True if masked is False else np.float32(0))
    same(model, WEBGPU, {"x": normal(1, 2, 3, 4), "mask": mask})


@pytest.mark.parametrize(
    ("model", "shape"),
    [(between("b = LRN<size = 3>(a)", "batch, 4, height, 5"), (0, 4, 3, 5)), (fixable.stft(), (0, 800, 1))],
    ids=["lrn", "stft"],
)
def test_an_empty_batch(same, model, shape):
    same(model, WEBGPU, {"x": normal(*shape)})


def test_a_grid_of_one_row(same, tmp_path):
    signature = "(float[1, 2, 3] x, int64[4] size) => (float[1, height, width, 2] y)"
    model = network(signature, "a = Neg(x) y = AffineGrid<align_corners = 1>(a, size)", opset=20)
    np.save(example := tmp_path / "size.npy", [1, 1, 3, 4])
    sample = {"x": normal(1, 2, 3), "size": np.array([1, 1, 1, 4])}
    same(model, CUDA, sample, flags=("--inputs", f"size={example}"))


@pytest.mark.full
def test_negative_pads_that_come_at_run_time(same):
    signature = "(float[2, 5] x, int64[4] pads) => (float[rows, columns] y)"
    model = network(signature, 'a = Neg(x) y = Pad<mode = "wrap">(a, pads)', opset=19)
    same(model, OLD_CUDA, {"x": normal(2, 5), "pads": np.array([0, -1, 0, 2])})


def test_a_transform_of_any_length_is_left_because_its_matrix_could_fill_the_memory(save, tmp_path):
    result = fix(save(between("b = DFT(a)", "1, samples, 1", "1, samples, 2")), fixed := tmp_path / "fixed.onnx", *CUDA)
    assert ([left["op"] for left in result.report["fix"]["left"]], fixed.exists()) == (["DFT"], False)
