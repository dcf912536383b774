"""Small models, written in ONNX's text format."""

import numpy as np
import onnx.parser
from onnx import numpy_helper


def network(signature, body, opset=17, **weights):
    """A weight is an array, or the shape of a random float32 one."""
    header = f'<ir_version: 9, opset_import: ["": {opset}, "com.microsoft": 1, "test": 1]>'
    model = onnx.parser.parse_model(f"{header} net {signature} {{ {body} }}")
    random = np.random.default_rng(7)
    for name, weight in weights.items():
        values = random.normal(0, 0.2, weight).astype(np.float32) if isinstance(weight, tuple) else np.asarray(weight)
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    return model


def sandwich(filling, shape="2, 16", element="float", **more):
    """`filling` makes b from a, between two nodes that every provider takes."""
    signature = f"({element}[{shape}] x) => (y)".replace("[]", "")
    return network(signature, f"[head] a = Neg(x) {filling} [tail] y = Abs(b)", **more)


def perceptron(activation="Relu", width=32):
    return network(
        f"(float[rows, {width}] x) => (float[rows, {width}] y)",
        f"[up] a = MatMul(x, w_up) [act] b = {activation}(a) [down] y = MatMul(b, w_down)",
        w_up=(width, width),
        w_down=(width, width),
    )


def island():
    """WebGPU has no Hardmax."""
    return perceptron("Hardmax")


def pooling(opset):
    return sandwich("[pool] b = MaxPool<kernel_shape = [3, 3]>(a)", "1, 2, 9, 9", opset=opset)


IN_FLOATS = "d = DequantizeLinear(q, s, z) k = DequantizeLinear(w, t, o) c = Conv(d, k) r = QuantizeLinear(c, u, m)"


def convolution_in_bytes(body=IN_FLOATS):
    """Its int8 weights are large enough to overflow ORT's integer kernels on a CPU without VNNI."""
    weights = np.random.default_rng(0).integers(-127, 128, (16, 16, 3, 3), np.int8)
    steps = {"s": np.float32(1 / 255), "t": np.float32(0.004), "u": np.float32(0.06)}
    zeros = {"z": np.uint8(0), "o": np.int8(0), "m": np.uint8(128)}
    body = f"q = QuantizeLinear(x, s, z) {body} y = DequantizeLinear(r, u, m)"
    return network("(float[1, 16, 12, 12] x) => (float[1, 16, 10, 10] y)", body, w=weights, **steps, **zeros)


def custom(op):
    return sandwich(f"[special] b = test.{op}(a)")
