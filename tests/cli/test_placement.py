"""Where nodes go and why, on the real WebGPU provider."""

import numpy as np
import pytest

from scripts.conformance import all_models, compare_all, sample
from scripts.models import ONNX_TEST_DATA
from tests.cli.harness import check, shown
from tests.cli.networks import island, network, perceptron, pooling, sandwich

ALLOW = ("--allow", "software-adapter")


def copies(result):
    return [node["op"] for node in result.session["nodes"] if node["op"].startswith("Memcpy")]


@pytest.mark.parametrize(
    "model",
    [
        perceptron(),
        pooling(21),
        sandwich("b = LSTM<hidden_size = 2, clip = 1.5>(a, w, r)", "6, 1, 5", w=(1, 8, 5), r=(1, 8, 2)),
    ],
    ids=["perceptron", "maxpool-21", "clipped-lstm"],
)
def test_a_model_that_the_provider_takes_whole(save, model):
    result = check(save(model), *ALLOW)
    assert result.judgement == ("emulated", "full", 0)
    assert {node["provider"] for node in result.session["nodes"]} == {"webgpu"}
    assert result.session["outputs"]["result"] == "match"
    assert result.codes == ["software-adapter"]


def test_an_island_with_its_copies_and_its_share(save):
    result = check(save(island()), "--dim", "rows=3", *ALLOW)
    assert result.judgement == ("emulated", "partial", 1)
    assert result.on_cpu == [("Hardmax", "no-kernel")]
    assert sorted(copies(result)) == ["MemcpyFromHost", "MemcpyToHost"]
    cost = result.session["cost"]
    assert (cost["cpu_nodes"], cost["copies"], cost["copied_bytes"]) == (1, 2, 2 * 3 * 32 * 4)
    assert cost["cpu_arithmetic_share"] == pytest.approx(1 / (1 + 2 * 2 * 32))
    assert sum(share["arithmetic_share"] for share in cost["providers"]) == pytest.approx(1)
    assert "rewrites Hardmax" in result.finding("cpu-nodes")


@pytest.mark.parametrize(("name", "reported"), [("", "Hardmax#1"), ('a "b" (c)\n', 'a "b" (c)\n')])
def test_missing_and_odd_names(save, name, reported):
    model = island()
    for node in model.graph.node if name == "" else model.graph.node[1:2]:
        node.name = name
    nodes = check(save(model)).session["nodes"]
    assert [node["name"] for node in nodes if node["provider"] == "cpu"] == [reported]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (network("(float[3, 5] x) => (y)", "y = Hardmax(x)"), [("Hardmax", "no-kernel")]),
        (sandwich("b = Relu(a)", element="int32"), [("Abs", "dtype"), ("Neg", "dtype"), ("Relu", "dtype")]),
    ],
    ids=["no-kernel", "int32"],
)
def test_total_fallback_of_which_ort_says_nothing(save, model, expected):
    result = check(save(model))
    assert result.judgement == ("fallback", "none", 1)
    assert result.on_cpu == expected
    assert result.codes == ["cpu-only"]


def test_the_opset_that_is_advised_is_one_that_works(save):
    result = check(save(pooling(22)))
    assert result.on_cpu == [("MaxPool", "opset")]
    assert len(copies(result)) == 2
    assert result.session["cost"]["operators"][0]["taken_when"] == "at opset 21"
    assert "export the model at opset 21" in result.finding("cpu-nodes")


def test_an_optional_input_is_told_from_a_missing_kernel(save):
    def attention(inputs):
        body = f"a = Neg(x) b = com.microsoft.Attention<num_heads = 2>({inputs}) y = Abs(b)"
        return save(network("(float[1, 4, 8] x, int32[1, 4] mask) => (y)", body, w=(8, 24), bias=(24,)))

    result = check(attention("a, w, bias, mask"))
    assert result.on_cpu == [("Attention", "attribute")]
    assert result.session["cost"]["operators"][0]["taken_when"] == "without its optional input mask"
    assert check(attention("a, w, bias")).on_cpu == []


def test_the_provider_option_that_is_advised_works(save):
    path = save(network("(float[64] x) => (y)", "a = Neg(x) i = Cast<to = 7>(a) y = Add(i, i)"))
    assert "run it with the provider option enableInt64=1" in check(path).finding("cpu-nodes")
    assert check(path, "--provider", "webgpu:enableInt64=1").session["placement"] == "full"


def test_dynamic_quantization(save):
    filling = """q, step, zero = DynamicQuantizeLinear(a) sums = MatMulInteger(q, w, zero)
                 unscaled = Cast<to = 1>(sums) b = Mul(unscaled, step)"""
    result = check(save(sandwich(filling, w=np.arange(-128, 128, dtype=np.int8).reshape(16, 16))))
    assert result.on_cpu == [("DynamicQuantizeLinear", "no-kernel"), ("MatMulInteger", "no-kernel")]
    assert len(copies(result)) == result.session["cost"]["copies"] == 3
    assert "float16 or float32 export" in result.finding("cpu-nodes")


@pytest.mark.parametrize("taken", [True, False])
def test_a_branch_counts_whether_it_runs_or_not(save, tmp_path, taken):
    body = """a = Abs(x) [pick] y = If(go) <
        then_branch = yes () => (float[2, 6] t) { n = Neg(a) [hard] t = Hardmax(n) },
        else_branch = no () => (float[2, 6] e) { m = Neg(a) e = Relu(m) }>"""
    np.save(tmp_path / "go.npy", np.array(taken))
    result = check(save(network("(float[2, 6] x, bool go) => (y)", body)), "--inputs", tmp_path / "go.npy")
    assert result.session["placement"] == "partial"
    (node,) = (node for node in result.session["nodes"] if node["provider"] == "cpu")
    assert (node["name"], node["subgraph"], node["calls"]) == ("hard", "pick/then_branch", int(taken))


def test_a_loops_body_is_placed_and_its_calls_counted(save):
    body = """a = Abs(x) [again] y = Loop(times, going, a) <
        body = step (int64 i, bool more, float[2, 6] before) => (bool still, float[2, 6] after) {
            still = Identity(more) n = Neg(before) [hard] after = Hardmax(n) }>"""
    nodes = check(save(network("(float[2, 6] x) => (y)", body, times=5, going=True))).session["nodes"]
    (node,) = (node for node in nodes if node["name"] == "hard")
    assert (node["provider"], node["reason"], node["subgraph"], node["calls"]) == ("cpu", "no-kernel", "again/body", 5)


def test_nodes_that_read_a_sequence_get_a_reason(save):
    result = check(save(sandwich("parts = SplitToSequence(a) b = SequenceAt(parts, second)", second=1)))
    assert result.on_cpu == [("SequenceAt", "no-kernel"), ("SplitToSequence", "no-kernel")]


def test_a_kernel_that_no_provider_has_is_not_blamed_on_one(save):
    result = check(save(network("(int16[2] x) => (y)", "y = Max(x, x)")))
    assert (result.status, result.codes) == (1, ["model-not-loaded"])


def test_islands_are_ranked_by_their_time(save):
    body = "a = Neg(x) [tiny] b = Hardmax(a) y = Abs(b) c = Neg(z) [huge] d = Hardmax(c) w = Abs(d)"
    islands = check(save(network("(float[2, 2] x, float[999, 999] z) => (y, w)", body))).session["cost"]["islands"]
    assert [(each["main_node"], each["copied_bytes"]) for each in islands] == [("huge", 8 * 999 * 999), ("tiny", 32)]


def test_a_threshold_turns_cpu_nodes_into_a_note(save):
    result = check(save(island()), "--max-cpu-nodes", "1", *ALLOW)
    assert result.judgement == ("emulated", "partial", 0)
    assert [finding["severity"] for finding in result.report["findings"]] == ["error", "note"]


def test_five_thousand_nodes_fit_one_screen(save):
    cycle = ["Hardmax", "Softplus", "Softsign", "Selu", "Celu", "Shrink", "LpNormalization", "Neg", "Abs", "Sin"]
    body = " ".join(f"t{i + 1} = {cycle[i % len(cycle)]}(t{i})" for i in range(5000))
    screen = shown(save(network("(float[2, 4] t0) => (t5000)", body)), "--runs", "1")
    assert "5,000 nodes" in screen
    assert len(screen.splitlines()) <= 24


@pytest.mark.parametrize(("name", "expected"), [("resnet50", [("Sum", "no-kernel")] * 16), ("squeezenet", [])])
def test_real_networks(name, expected):
    assert check(ONNX_TEST_DATA / f"light/light_{name}.onnx", "--runs", "1").on_cpu == expected


@pytest.mark.parametrize("size", [60, pytest.param(None, marks=pytest.mark.full, id="all")])
def test_placement_agrees_with_orts_own_log(size):
    outcomes = compare_all(sample(size) if size else all_models())
    assert [(outcome.model, outcome.detail) for outcome in outcomes if outcome.kind == "DISAGREES"] == []
    assert sum(outcome.kind == "agrees" for outcome in outcomes) > 0.8 * len(outcomes)
