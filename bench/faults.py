"""Faults that kernels and exports really have, planted in one tensor of a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
Inputs = dict[str, Array]
PRODUCTS = ("MatMul", "Gemm", "Conv", "ConvTranspose", "MatMulInteger")


@dataclass
class Change:
    """An operator that the tensor goes through, with its further inputs."""

    op: str
    operands: list[Array]
    attributes: dict[str, int] | None = None


def times(value: Array, chosen: Array, factor: float) -> Change:
    return Change("Mul", [np.where(chosen, factor, 1).astype(value.dtype)])


def last_part(value: Array, parts: int) -> Array:
    """The last of so many parts of the channels, which follow the batch in an image and come last in a sequence."""
    axis = 1 if value.ndim == 4 else int(np.argmax(value.shape))
    is_last = np.arange(value.shape[axis]) >= value.shape[axis] - max(1, value.shape[axis] // parts)
    return np.expand_dims(is_last, tuple(other for other in range(value.ndim) if other != axis))


def reordered(value: Array, order: Callable[[Array], Array]) -> Change:
    axis = int(np.argmax(value.shape))
    return Change("Gather", [order(np.arange(value.shape[axis]))], {"axis": axis})


def largest(value: Array, share: float) -> Array:
    chosen: Array = np.abs(value) >= np.quantile(np.abs(value).astype(np.float32), 1 - share)
    return chosen


def rounded_to_3_bits(value: Array) -> Change:
    step = np.abs(value).max() / 4
    return Change("Add", [(np.round(value / step) * step - value).astype(value.dtype)])


def wrong_bias(value: Array) -> Change:
    """It varies along the last axis, because a layer normalisation cancels one that does not."""
    bias = last_part(value, 2) * np.linspace(2, 0, value.shape[-1]) * value.astype(np.float32).std()
    return Change("Add", [bias.astype(value.dtype)])


# In the result of a product in the middle of the model.
INNER_FAULTS: dict[str, Callable[[Array], Change]] = {
    "a kernel returns zeros": lambda value: times(value, np.array(True), 0),
    "a wrong scale": lambda value: times(value, np.array(True), 1.5),
    "a wrong bias": wrong_bias,
    "an activation too many": lambda value: Change("Relu", []),
    "saturation": lambda value: Change("Min", [np.array(value.max() / 4, value.dtype)]),
    "an index off by one": lambda value: reordered(value, lambda indices: np.roll(indices, 1)),
    "a reversed layout": lambda value: reordered(value, np.flip),
    "the last workgroup is not run": lambda value: times(value, last_part(value, 4), 0),
    "a wrong sign in some channels": lambda value: times(value, last_part(value, 4), -1),
    "too few bits": rounded_to_3_bits,
}
# In the first output.
OUTPUT_FAULTS: dict[str, Callable[[Array], Change]] = {
    "the strongest 1% is missing": lambda value: times(value, largest(value, 0.01), 0),
    "the strongest value is missing": lambda value: times(value, largest(value, 0), 0),
    "an overflow in one value": lambda value: times(value, largest(value, 0), np.inf),
}


def value_of(model: onnx.ModelProto, tensor: str, inputs: Inputs) -> Array:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    if tensor not in (output.name for output in copy.graph.output):
        copy.graph.output.add(name=tensor)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    value: Array = onnxruntime.InferenceSession(copy.SerializeToString(), options).run([tensor], inputs)[0]
    return value


def middle_product(model: onnx.ModelProto) -> str:
    weights = {weight.name for weight in model.graph.initializer}
    weights |= {node.output[0] for node in model.graph.node if node.op_type == "Constant"}
    products = [node for node in model.graph.node if node.op_type in PRODUCTS and node.input[1] in weights]
    # A softmax cancels what is added to every key, so some faults there change no output. Whisper's keys have no bias.
    added = {name for node in model.graph.node if node.op_type == "Add" for name in node.input}
    products = [node for node in products if node.op_type != "MatMul" or node.output[0] in added]
    products = [node for node in products if "key" not in node.name]
    chosen = products[2 * len(products) // 3]
    if chosen.op_type == "MatMulInteger":
        (chosen,) = (node for node in model.graph.node if chosen.output[0] in node.input)
    return str(chosen.output[0])


def planted(model: onnx.ModelProto, tensor: str, change: Change) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    place, producer = next((i, node) for i, node in enumerate(copy.graph.node) if tensor in node.output)
    producer.output[list(producer.output).index(tensor)] = "healthy"
    operands = [numpy_helper.from_array(operand, f"fault{i}") for i, operand in enumerate(change.operands)]
    copy.graph.initializer.extend(operands)
    inputs = ["healthy", *(operand.name for operand in operands)]
    node = helper.make_node(change.op, inputs, [tensor], "fault")
    node.attribute.extend(helper.make_attribute(name, value) for name, value in (change.attributes or {}).items())
    copy.graph.node.insert(place + 1, node)
    return copy
