"""Loading providers, with real builds of WebGPU and OpenVINO."""

import pytest

from scripts.places import DEV
from tests.cli.harness import CUSTOM_OPS, check
from tests.cli.networks import custom, island, network, perceptron, sandwich

OPENVINO = {"runtime": DEV / "openvino"}
ON_OPENVINO_CPU = ("--provider", "openvino:device_type=CPU")


def test_the_choice_skips_providers_that_the_build_lists_and_does_not_ship(save):
    session = check(save(perceptron())).session
    assert "cuda" in session["built_in"]
    assert (session["requested"], session["active"], session["automatic"]) == (["webgpu"], ["webgpu", "cpu"], True)


@pytest.mark.parametrize("name", ["CUDAExecutionProvider", "trt", "TensorRT-RTX", "MIGraphX", "rocm", "dnnl", "dml"])
def test_an_absent_provider_is_an_error_and_the_next_one_runs(save, name):
    result = check(save(perceptron()), "--provider", name, "--provider", "WebGPU", "--allow", "software-adapter")
    assert result.judgement == ("emulated", "full", 1)
    assert result.codes == ["provider-not-built", "software-adapter"]


def test_allowing_a_cause_does_not_allow_its_effect(save):
    result = check(save(perceptron()), "--provider", "cuda", "--allow", "provider-not-built")
    assert result.judgement == ("fallback", "none", 1)
    summary = [(each["code"], each["allowed"], each["caused_by"]) for each in result.report["findings"]]
    assert summary == [("provider-not-built", True, None), ("cpu-only", False, "provider-not-built")]
    assert {reason for _, reason in result.on_cpu} == {"provider-inactive"}


def test_the_cpu_listed_first(save):
    result = check(save(perceptron()), "--provider", "cpu", "--provider", "webgpu")
    assert (result.judgement, result.codes) == (("fallback", "none", 1), ["provider-order", "cpu-only"])
    assert result.session["requested"] == ["cpu", "webgpu"]


def test_options_reach_the_provider(save):
    result = check(save(sandwich("[mine] b = Relu(a)")), "--provider", "webgpu:forceCpuNodeNames=mine")
    assert [op for op, _ in result.on_cpu] == ["Relu"]


def test_a_misspelt_option_that_ort_would_ignore(save):
    result = check(save(perceptron()), "--provider", "webgpu:enablegraphcapture=1")
    assert "did you mean enableGraphCapture?" in result.finding("option-ignored")


def test_a_bad_value_for_an_option(save):
    assert "Invalid preferred layout" in check(save(perceptron()), "--provider", "webgpu:preferredLayout=X").refusal()


def test_graph_capture_refused(save):
    result = check(save(island()), "--provider", "webgpu:enableGraphCapture=1")
    assert result.codes == ["graph-capture-refused"]


def test_session_entries_reach_the_runtime(save):
    forbid = ("--session-config", "session.disable_cpu_ep_fallback=1")
    assert check(save(perceptron()), *forbid).session["outputs"]["result"] == "match"
    assert check(save(island()), *forbid).codes == ["model-not-loaded"]


def test_webgpu_with_no_vulkan_driver(save):
    result = check(save(perceptron()), VK_DRIVER_FILES="/nonexistent.json")
    assert (result.judgement, result.codes) == (("fallback", "none", 1), ["driver-missing", "cpu-only"])


def test_a_plugin_provider_by_its_package_or_its_library(save):
    path, software = save(island()), {"ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": 1}
    (library,) = (DEV / "webgpu-plugin").glob("onnxruntime_ep_webgpu/libonnxruntime_providers_*.so")
    for result in (
        check(path, runtime=DEV / "webgpu-plugin", **software),
        check(path, "--provider-library", library, runtime=DEV / "python", **software),
    ):
        assert result.judgement == ("emulated", "partial", 1)
        assert result.on_cpu == [("Hardmax", "no-kernel")]
    old = check(path, "--provider-library", library, runtime=DEV / "ort-1.16")
    assert "1.22 or later" in old.finding("provider-load-failed")


def test_custom_operators(save):
    path = save(custom("Twice"))
    assert "--custom-ops PATH" in check(path).refusal()
    assert "--custom-ops" not in check(save(custom("Absent"), "absent.onnx"), "--custom-ops", CUSTOM_OPS).refusal()
    assert "custom-op library" in check(path, "--custom-ops", path).refusal()
    result = check(path, "--custom-ops", CUSTOM_OPS)
    assert result.on_cpu == [("Twice", "no-kernel")]
    assert result.session["outputs"]["result"] == "match"


def test_a_compiled_partition_lists_its_members(save):
    result = check(save(perceptron()), *ON_OPENVINO_CPU, **OPENVINO)
    assert result.judgement == ("emulated", "full", 1)
    (partition,) = result.session["nodes"]
    assert (partition["provider"], partition["members"]) == ("openvino", ["up", "act", "down"])
    assert result.session["device"]["name"] == "OpenVINO CPU"


def test_a_cpu_node_between_compiled_partitions(save):
    body = """a = MatMul(x, w) r = Tanh(a) s = Sigmoid(r) t = MatMul(s, w) b = Det(t)
              c = MatMul(b, v) d = Tanh(c) e = MatMul(d, v) y = Relu(e)"""
    model = network("(float[4, 4, 3, 3] x) => (y)", body, w=(3, 3), v=(4, 4))
    result = check(save(model), *ON_OPENVINO_CPU, **OPENVINO)
    assert result.on_cpu == [("Det", "no-kernel")]
    assert [node["provider"] for node in result.session["nodes"]].count("openvino") == 2
    assert result.session["cost"]["copies"] == 2
