"""fix on published models and real exports."""

import numpy as np
import onnx
import onnxruntime
import pytest

from bench.outputs import SENTENCE
from scripts import models
from scripts.places import DEV
from tests.cli.fixing import CUDA, OLD_CUDA, WEBGPU, fix

pytestmark = pytest.mark.full


def embedding(path):
    ids = np.array([SENTENCE])
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    values = onnxruntime.InferenceSession(path).run(None, feed)[0].ravel()
    return values / np.linalg.norm(values)


@pytest.mark.parametrize("target", [CUDA, WEBGPU], ids=["cuda", "webgpu"])
def test_quantized_minilm_comes_closer_to_its_float32_export(tmp_path, target):
    original = models.minilm("model_quantized.onnx")
    assert fix(original, fixed := tmp_path / "fixed.onnx", *target, "--inexact").session["placement"] == "full"
    assert embedding(fixed) @ embedding(models.minilm()) >= embedding(original) @ embedding(models.minilm())
    assert fixed.stat().st_size < 1.01 * original.stat().st_size


@pytest.mark.parametrize(("file", "flags"), [("model.onnx", ()), ("model_quantized.onnx", ("--inexact",))])
def test_kokoro_on_cuda(tmp_path, file, flags):
    result = fix(models.kokoro(file), fixed := tmp_path / "fixed.onnx", *CUDA, *flags)
    assert (result.status, result.session["placement"]) == (0, "full")
    onnx.checker.check_model(fixed)


@pytest.mark.parametrize("fetch", [models.kokoro, models.piper])
def test_voices_on_webgpu_get_fewer_cpu_nodes_and_copies(tmp_path, fetch):
    report = fix(fetch(), tmp_path / "fixed.onnx", *WEBGPU).report
    before, after = report["unfixed"][0]["cost"], report["sessions"][0]["cost"]
    assert after["cpu_nodes"] < before["cpu_nodes"]
    assert len(after["every_copy"]) < len(before["every_copy"])


def test_resnet50_on_webgpu(tmp_path):
    result = fix(models.ONNX_TEST_DATA / "light/light_resnet50.onnx", tmp_path / "fixed.onnx", *WEBGPU)
    assert (result.report["unfixed"][0]["placement"], result.session["placement"]) == ("partial", "full")


@pytest.mark.parametrize("name", ["deeplabv3", "swin", "resnet50", "vit"])
def test_recent_exports_on_an_older_cuda(tmp_path, name):
    result = fix(DEV / f"architectures/{name}.onnx", fixed := tmp_path / "fixed.onnx", *OLD_CUDA)
    assert (result.report["unfixed"][0]["placement"], result.session["placement"]) == ("partial", "full")
    assert {each["agreement"] for each in result.report["fix"]["models"][0]["comparisons"]} == {"match"}
    onnx.checker.check_model(fixed, full_check=True)
