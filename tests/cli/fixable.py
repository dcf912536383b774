"""Small models that fall off CUDA or WebGPU, and how to run one on the CPU."""

import numpy as np
import onnxruntime

from tests.cli.networks import network


def between(filling, shape="batch, 32", result=None, **more):
    """`filling` makes b from a, between two nodes that every provider takes. It passes onnx.checker."""
    signature = f"(float[{shape}] x) => (float[{result or shape}] y)"
    return network(signature, f"[head] a = Neg(x) {filling} [tail] y = Neg(b)", **more)


def atan():
    return between("[angle] b = Atan(a)")


def stft():
    window = np.hanning(401)[:-1].astype(np.float32)
    return between(
        "[spectrum] b = STFT(a, step, window)", "batch, samples, 1", "batch, frames, 201, 2", step=160, window=window
    )


def pool_and_pad():
    filling = '[pool] p = MaxPool<kernel_shape = [2, 2]>(a) [pad] b = Pad<mode = "reflect">(p, pads)'
    return between(filling, "batch, 4, 16, 16", "batch, 4, 17, 17", opset=22, pads=[0, 0, 1, 1, 0, 0, 1, 1])


def last_argmax():
    filling = "f = Floor(a) [last] i = ArgMax<axis = 1, select_last_index = 1>(f) b = Cast<to = 1>(i)"
    return between(filling, result="batch, 1")


def sum_and_round():
    return between("[sum] s = Sum(a, a, a) [round] b = Round(s)")


def qlinear_conv():
    filling = """q = QuantizeLinear(a, s, z)
        [conv] c = QLinearConv<pads = [1, 1, 1, 1]>(q, s, z, w, fine, z, s, z)
        b = DequantizeLinear(c, s, z)"""
    kernels = np.random.default_rng(0).integers(0, 255, (4, 4, 3, 3), np.uint8)
    return between(
        filling, "batch, 4, 16, 16", opset=13, s=np.float32(0.02), z=np.uint8(128), fine=np.float32(0.001), w=kernels
    )


def dynamic_quant(largest=127):
    filling = """[quantizer] q, s, z = DynamicQuantizeLinear(a)
        [product] p = MatMulInteger(q, w, z, zero)
        f = Cast<to = 1>(p) scales = Mul(s, fine) b = Mul(f, scales)"""
    weights = np.random.default_rng(0).integers(-largest, largest, (32, 32), np.int8)
    return between(filling, w=weights, zero=np.int8(0), fine=np.float32(0.004))


def hard_swish_in_bytes():
    """As ORT's static quantizer writes it. 0 + 3 lies on a tie, and ORT moves the whole chain to another layout."""
    filling = """q = QuantizeLinear(a, s, z) c = QLinearConv(q, s, z, w, fine, zero, s, z)
        t = com.microsoft.QLinearAdd(c, s, z, three, small, none, gate, none)
        m = com.microsoft.QLinearMul(c, s, z, t, gate, none, s, z)
        k = QLinearConv(m, s, z, w, fine, zero, s, z) b = DequantizeLinear(k, s, z)"""
    weights = np.random.default_rng(0).integers(-64, 64, (4, 4, 1, 1), np.int8)
    scales = {"s": 0.0474, "fine": 0.008, "small": 3 / 255, "gate": 6 / 255}
    whole = {"z": np.uint8(120), "none": np.uint8(0), "three": np.uint8(255), "zero": np.int8(0)}
    numbers = {name: np.float32(scale) for name, scale in scales.items()} | whole
    return between(filling, "batch, 4, 16, 16", "batch, 4, 16, 16", w=weights, **numbers)


def lstm_clip():
    filling = "[lstm] b = LSTM<hidden_size = 8, clip = 0.1>(a, w, r)"
    return between(filling, "4, batch, 8", "4, 1, batch, 8", w=(1, 32, 8), r=(1, 32, 8))


def unique():
    return between("[unique] b = Unique(a)", result="found")


def in_branch():
    then = "then_branch = t () => (float[batch, 32] u) { [inner] u = Atan(a) }"
    otherwise = "else_branch = e () => (float[batch, 32] v) { v = Exp(a) }"
    return between(
        f"m = ReduceMax<keepdims = 0>(a) c = Less(m, zero) b = If<{then}, {otherwise}>(c)", zero=np.float32(0)
    )


def in_loop():
    signature = "(int64 i, bool go, float[batch, 32] s) => (bool on, float[batch, 32] u)"
    return between(f'b = Loop<body = l {signature} {{ on = Identity(go) [inner] u = Atan(s) }}>(n, "", a)', n=3)


def run_on_cpu(path, **inputs):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Without VNNI, products of uint8 and int8 would overflow.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(path, options).run(None, inputs)[0]
