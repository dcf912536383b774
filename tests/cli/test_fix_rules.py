"""One property for every rule of fix: what it makes is valid ONNX, and computes what the node did.

A rule is tried on the onnx package's test models of its operators. Only a rule that none of those fits needs an entry
in EXAMPLES.
"""

import functools
import random
import subprocess
from collections import defaultdict

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

from scripts.fix_conformance import passes_checker, stored
from scripts.models import ONNX_TEST_DATA
from scripts.places import BIN
from tests.cli import fixable
from tests.cli.networks import network

DRIVER = BIN / "apply_rules"
LISTING = subprocess.run([DRIVER], capture_output=True, text=True, check=True).stdout
RULES = {name: (kind == "exact", ops) for name, kind, *ops in map(str.split, LISTING.splitlines())}
MODELS_IN_CI = 6

BYTES = {"s": np.float32(0.02), "z": np.uint8(120), "w": np.random.default_rng(0).integers(0, 255, (8, 4), np.uint8)}
# Without VNNI, the CPU's own kernels overflow on larger int8 weights.
SAFE_WEIGHT = 64
GATES = {
    "k": np.random.default_rng(1).integers(-SAFE_WEIGHT, SAFE_WEIGHT, (1, 8, 32), np.int8),
    "s": np.float32([0.004]),
    "z": np.int8([0]),
}


def lone(inputs, output, node, opset=18, **weights):
    return network(f"({inputs}) => ({output} y)", f"y = {node}", opset, **weights)


def contrib(output, node, inputs="uint8[3, 8] x", **weights):
    return lone(inputs, output, f"com.microsoft.{node}", **(weights or BYTES))


EXAMPLES = {
    "power-by-products": [lone("float[9] x", "float[9]", "Pow(x, p)", p=np.float32(3))],
    "remainder-by-floor": [lone("float[64] x", "float[64]", "Mod<fmod = 1>(x, m)", m=np.float32(2))],
    "global-pool-by-reduce": [lone("float[2, 3, 4, 5] x", "float[2, 3, 1, 1]", "GlobalLpPool<p = 3>(x)")],
    "stft-by-conv": [fixable.stft()],
    "product-without-quantizer": [fixable.dynamic_quant(SAFE_WEIGHT)],
    "qlinear-product-by-floats": [fixable.qlinear_conv()],
    "recurrence-unrolled": [fixable.lstm_clip()],
    "qlinear-by-floats": [
        contrib("uint8[3, 8]", "QLinearAdd(x, s, z, x, s, z, s, z)"),
        contrib("uint8[3, 8]", "QLinearMul(x, s, z, x, s, z, s, z)"),
        contrib("uint8[3, 8]", "QLinearSigmoid(x, s, z, s, z)"),
        contrib("uint8[3, 8]", "QLinearSoftmax<axis = -1, opset = 13>(x, s, z, s, z)"),
        contrib("uint8[3, 8]", "QLinearLeakyRelu<alpha = 0.3>(x, s, z, s, z)"),
        contrib("uint8[1, 2, 1, 1]", "QLinearGlobalAveragePool(x, s, z, s, z)", "uint8[1, 2, 3, 3] x"),
        contrib("uint8[1, 2, 1, 1]", "QLinearAveragePool<kernel_shape = [3, 3]>(x, s, z, s, z)", "uint8[1, 2, 3, 3] x"),
    ],
    "qlinear-concat-by-floats": [contrib("uint8[6, 8]", "QLinearConcat<axis = 0>(s, z, x, s, z, x, s, z)")],
    "qgemm-by-floats": [
        contrib("float[3, 4]", "QGemm(x, s, z, w, s, z)"),
        contrib("uint8[3, 4]", 'QGemm(x, s, z, w, s, z, "", s, z)'),
    ],
    "scaled-product-by-floats": [contrib("float[3, 4]", "MatMulIntegerToFloat(x, w, s, s, z, z)")],
    "matmul-without-quantizer": [contrib("float[3, 4]", "DynamicQuantizeMatMul(x, w, s, z)", "float[3, 8] x")],
    "lstm-without-quantizer": [
        contrib(
            "float[5, 1, 2, 8]",
            'DynamicQuantizeLSTM<hidden_size = 8>(x, k, k, "", "", "", "", "", s, z, s, z)',
            "float[5, 2, 8] x",
            **GATES,
        )
    ],
    "in-int32": [lone("uint8[9] x", "uint8[9]", "Max(x, z)", z=BYTES["z"])],
    "in-float32": [lone("uint8[9] x", "uint8[9]", "Min(x, z)", z=BYTES["z"])],
    "float16-in-float32": [lone("float16[9] x", "float16[9]", "Atan(x)")],
    "bfloat16-in-float32": [
        network("(float[9] x) => (float[9] y)", "a = Cast<to = 16>(x) b = Transpose(a) y = Cast<to = 1>(b)")
    ],
    "float64-in-float32": [lone("double[9] x", "double[9]", "Sqrt(x)")],
    "float32-in-float16": [lone("float[9] x", "float[9]", "Tanh(x)")],
}


@functools.cache
def models_by_operator():
    found = defaultdict(list)
    for path in sorted(ONNX_TEST_DATA.glob("node/*/model.onnx")):
        graph = onnx.load(path).graph
        if len(graph.node) == 1 and all(value.type.HasField("tensor_type") for value in (*graph.input, *graph.output)):
            found[":".join(filter(None, (graph.node[0].domain, graph.node[0].op_type)))].append(path)
    return found


def with_constant_settings(model, values):
    """Exports store the axes, sizes and weights that the test models take as inputs."""
    for declared, value in zip(model.graph.input[1:], values[1:], strict=True):
        model.graph.initializer.append(numpy_helper.from_array(value, declared.name))
    del model.graph.input[1:]
    return model


def made_up(declared):
    tensor = declared.type.tensor_type
    shape = [dim.dim_value or (900 if axis else 2) for axis, dim in enumerate(tensor.shape.dim)]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    return (np.random.default_rng(0).random(shape) * (1 if dtype.kind == "f" else 255)).astype(dtype)


def cases_of(rule):
    """Each is a name, a model, and values for its inputs."""
    for index, model in enumerate(EXAMPLES.get(rule, [])):
        yield (
            f"example {index}",
            onnx.shape_inference.infer_shapes(model),
            [made_up(each) for each in model.graph.input],
        )
    known = models_by_operator()
    operators = RULES[rule][1] if rule in RULES else ["*"]
    if operators == ["*"]:
        operators = [] if rule in EXAMPLES else known
    paths = [path for operator in operators for path in known.get(operator, [])]
    random.Random(rule).shuffle(paths)
    for path in paths:
        values = stored(path, "input")
        yield path.parent.name, onnx.load(path), values
        if len(values) > 1:
            yield f"{path.parent.name} with constants", with_constant_settings(onnx.load(path), values), values[:1]


def draws(values, is_exact):
    """The given values, and then others in the first input."""
    yield values
    if not values or values[0].dtype.kind != "f":
        return
    first, generator = values[0], np.random.default_rng(1)
    others = [generator.normal(size=first.shape), generator.integers(-5, 6, first.shape) / 2]
    for other in [*others, *(others[0] * scale for scale in (20, 1e-3) if is_exact)]:
        yield [np.asarray(other, first.dtype), *values[1:]]


def runner(path):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    return lambda values: session.run(
        None, {each.name: value for each, value in zip(session.get_inputs(), values, strict=True)}
    )


def agrees(got, wanted, is_exact):
    if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
        return False
    if wanted.dtype.kind != "f":
        # A quantizer may round a tie the other way.
        return np.array_equal(got, wanted) or (
            wanted.dtype.kind in "iu"
            and wanted.itemsize == 1
            and np.abs(got.astype(int) - wanted).sum() <= 1 + wanted.size / 20
        )
    finite = np.abs(wanted.astype(float)) < 1e38
    if (np.abs(got.astype(float)) < 1e38)[~finite].any():
        return False
    tolerance = 1e-2 if wanted.dtype == np.float16 else 2e-4
    got, wanted = got[finite].astype(float), wanted[finite].astype(float)
    if not is_exact:
        return np.linalg.norm(got - wanted) <= 0.05 * np.linalg.norm(wanted) + 1e-6
    return np.allclose(got, wanted, tolerance, tolerance * np.abs(wanted).max(initial=0) + 1e-6)


def faults_of(result, original, values, is_exact):
    """None if the CPU has no kernel for the original or for what was made, so that nothing can be compared."""
    try:
        before = runner(original)
        expected = [(each, before(each)) for each in draws(values, is_exact)]
    except Exception:
        return None
    if passes_checker(original) and not passes_checker(result):
        return ["onnx.checker refuses it"]
    try:
        after = runner(result)
    except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
        return None
    return [
        f"draw {index} differs"
        for index, (inputs, outputs) in enumerate(expected)
        if not all(agrees(got, wanted, is_exact) for got, wanted in zip(after(inputs), outputs, strict=True))
    ]


@pytest.mark.parametrize("most", [MODELS_IN_CI, pytest.param(None, marks=pytest.mark.full, id="all")])
@pytest.mark.parametrize("rule", [*RULES, "opset"])
def test_a_rule_keeps_the_results(rule, most, tmp_path):
    is_exact = RULES[rule][0] if rule in RULES else True
    faults, compared = {}, set()
    for name, model, values in cases_of(rule):
        (folder := tmp_path / name).mkdir()
        onnx.save(model, original := folder / "original.onnx")
        subprocess.run([DRIVER, rule, original, folder], check=True)
        for result in sorted(folder.glob("at-*.onnx")):
            if (found := faults_of(result, original, values, is_exact)) is not None:
                compared.add(name)
                faults |= {f"{name} {result.stem}": found} if found else {}
        if most is not None and len(compared) >= most * (10 if rule == "opset" else 1):
            break
    assert compared, "no model fits this rule: add one to EXAMPLES"
    assert faults == {}
