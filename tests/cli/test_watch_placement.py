"""The placement that watch works out with no use of the GPU, against the final graph that check reads."""

import numpy as np
import pytest

from scripts import models
from scripts.conformance import all_models, sample
from scripts.places import DEV, IN_NPM_PACKAGE
from scripts.watch_conformance import compare_all, contradicts, placements
from tests.cli.networks import island, network, perceptron, sandwich
from tests.cli.watching import NATIVE, ON_SOFTWARE, watch

CASES = {
    "float16 that ORT casts for the CPU": (sandwich("b = Hardmax(a)", element="float16"), "partial"),
    "float16 that the CPU expands": (sandwich("b = Softmax(a)", element="float16"), "full"),
    "a cast that the CPU merges": (
        network(
            "(int64[2, 16] mask, float16[2, 16] x) => (y)", "[cast] m = Cast<to = 10>(mask) s = Sub(x, m) y = Neg(s)"
        ),
        "full",
    ),
    "a shape read after a change of layout": (
        network(
            "(float[1, 2, h, w] x) => (y)",
            "a = Conv(x, k) s = Shape(a) r = Gather(s, third) size = Concat<axis = 0>(r, rest) y = Reshape(a, size)",
            k=(4, 2, 3, 3),
            third=[2],
            rest=[-1],
        ),
        "full",
    ),
    "indices that come back from the device": (
        network(
            "(int32[2, 16] ids) => (y)", "a = Add(ids, k) b = Mod(a, k) c = Cast<to = 1>(b) y = Abs(c)", k=np.int32([3])
        ),
        "partial",
    ),
    "a branch": (
        network(
            "(bool c, float[2, 16] x) => (y)",
            "y = If<then_branch = t() => (p) { p = Hardmax(x) }, else_branch = e() => (q) { q = Neg(x) }>(c)",
        ),
        "partial",
    ),
}


@pytest.mark.parametrize(("model", "placement"), CASES.values(), ids=CASES)
def test_cases(save, model, placement):
    assert placements(save(model)) == (placement, placement)


@pytest.mark.parametrize(("model", "placement"), CASES.values(), ids=CASES)
def test_a_record_that_leaves_out_the_providers_own_nodes(save, model, placement):
    assert placements(save(model), DEV / "webgpu-1.30" / IN_NPM_PACKAGE) == (placement, placement)


@pytest.mark.parametrize("runtime", ["webgpu-1.30", pytest.param("webgpu-1.23", marks=pytest.mark.full)])
def test_where_the_record_falls_short_the_session_is_made_again(save, runtime):
    def strictly(model):
        # These runtimes crash as they release a second WebGPU session, watched or not, so the program leaves first.
        steps = ["provider=WebGPU", f"load={save(perceptron(width=8))}", f"load={save(model)}", "say=serving", "leave"]
        return watch(NATIVE, *steps, flags=["--strict", *ON_SOFTWARE], ORT_LIBRARY=DEV / runtime / IN_NPM_PACKAGE)

    for model in (perceptron(), CASES["float16 that the CPU expands"][0]):
        result = strictly(model)
        assert (result.status, result.sessions[1]["placement"]) == (0, "full")
    for model in (island(), CASES["float16 that ORT casts for the CPU"][0]):
        result = strictly(model)
        assert (result.status, result.sessions[1]["placement"], result.stdout) == (1, "partial", "")
        assert ("Hardmax", "no-kernel") in [(node["op"], node["reason"]) for node in result.sessions[1]["nodes"]]


@pytest.mark.parametrize(
    "chosen", [lambda: sample(20), pytest.param(all_models, marks=pytest.mark.full)], ids=["some", "all"]
)
def test_onnxs_test_models(chosen):
    pairs = compare_all(chosen())
    assert {model: pair for model, pair in pairs.items() if contradicts(*pair)} == {}
    assert sum(checked == watched for checked, watched in pairs.values()) > 0.9 * len(pairs) > 0


@pytest.mark.full
@pytest.mark.parametrize(
    ("fetch", "placement"), [(models.minilm, "full"), (models.minilm_fp16, "full"), (models.piper, "partial")]
)
def test_published_models(fetch, placement):
    assert placements(fetch()) == (placement, placement)
