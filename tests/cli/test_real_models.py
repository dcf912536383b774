"""Published models, with no flag but --runtime."""

import numpy as np
import pytest

from bench import outputs
from scripts import models
from tests.cli.harness import check, judged

pytestmark = pytest.mark.full


@pytest.mark.parametrize("fetch", [models.minilm, models.minilm_fp16])
def test_minilm_is_taken_whole(fetch):
    result = check(fetch())
    assert (result.judgement, result.codes) == (("emulated", "full", 1), ["software-adapter"])
    assert result.session["outputs"]["result"] == "match"


def test_quantized_minilm_falls_back_and_is_told_what_to_use():
    result = check(models.minilm("model_quantized.onnx"))
    assert result.codes == ["software-adapter", "cpu-nodes"]
    assert {reason for _, reason in result.on_cpu} == {"no-kernel", "shape"}
    assert result.session["cost"]["cpu_arithmetic_share"] > 0.9
    assert "use the model's float16 or float32 export" in result.finding("cpu-nodes")


@pytest.mark.parametrize("fetch", [models.minilm_fp16, lambda: models.minilm("model_quantized.onnx")])
def test_rounding_on_a_large_batch_is_no_alarm(fetch):
    result = check(fetch(), "--dim", "batch_size=4", "--dim", "sequence_length=128", "--runs", "1")
    assert result.session["outputs"]["result"] == "match"


def test_a_piper_voice_runs_on_generated_inputs():
    result = check(models.piper())
    assert result.codes == ["software-adapter", "cpu-nodes"]
    assert result.session["outputs"]["result"] == "match"
    assert "unknown" not in {reason for _, reason in result.on_cpu}


def test_a_piper_voice_is_timed_and_heard(tmp_path):
    flags = [models.piper(), "--allow", "cpu-nodes"]
    timed = judged("bench", *flags, "--against", "cpu", "--runs", "3", "--cold-starts", "1")
    assert (timed.status, [session["timing"]["runs"] for session in timed.report["sessions"]]) == (0, [3, 3])
    heard = judged("compare", *flags, "--as", "audio", cwd=tmp_path)
    audio = heard.session["outputs"]["metrics"][0]["audio"]
    assert (heard.status, audio["is_silent"]) == (0, False)
    assert audio["snr_db"] > 40


def test_quantized_minilm_beside_its_float32_export():
    result = judged("compare", models.minilm(), models.minilm("model_quantized.onnx"), "--provider", "cpu")
    assert result.session["model"].endswith("model_quantized.onnx")
    assert 0.9 < result.session["outputs"]["metrics"][0]["cosine"] < 0.9999


def test_the_noise_of_quantizers_hides_no_fault_in_minilm(tmp_path):
    minilm = next(outputs.subjects())
    np.savez(inputs := tmp_path / "inputs.npz", **minilm.inputs)
    quantized = models.minilm("model_quantized.onnx")
    assert list(outputs.planted_faults(minilm, quantized, inputs, tmp_path)) == 13 * ["mismatch"]
