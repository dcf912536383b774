"""The last link of proof. The GPU here is lavapipe in disguise: see tests/programs/fake_vulkan_gpu.cpp."""

from pathlib import Path

import pytest

from tests.cli.harness import check
from tests.cli.networks import island, perceptron


def test_lavapipe_is_emulation(save):
    result = check(save(perceptron()))
    assert (result.judgement, result.codes) == (("emulated", "full", 1), ["software-adapter"])
    assert result.session["hardware"] == "software"
    assert result.session["device"]["name"].startswith("llvmpipe")


def test_of_two_adapters_the_one_that_did_the_work_is_named(save, two_adapters):
    result = check(save(perceptron()), **two_adapters)
    assert (result.judgement, result.codes) == (("accelerated", "full", 0), [])
    assert (result.session["hardware"], result.session["device"]["name"]) == ("real", "Fake GPU")


def test_an_island_on_a_gpu_is_partial(save, two_adapters):
    result = check(save(island()), **two_adapters)
    assert (result.judgement, result.codes) == (("partial", "partial", 1), ["cpu-nodes"])


@pytest.mark.skipif(Path("/dev/dri").exists(), reason="lavapipe may open this machine's own GPU")
def test_a_driver_that_claims_a_gpu_and_opens_no_device_is_not_believed(save, two_adapters):
    result = check(save(perceptron()), **two_adapters | {"LD_PRELOAD": None})
    assert (result.judgement, result.codes) == (("emulated", "full", 1), ["software-adapter"])


def test_a_virtual_gpu_proves_nothing(save, two_adapters):
    alone = two_adapters["VK_DRIVER_FILES"].split(":")[1]
    result = check(save(perceptron()), **two_adapters | {"VK_DRIVER_FILES": alone, "FAKE_GPU_KIND": "virtual"})
    assert (result.judgement, result.codes) == (("unproven", "full", 3), ["hardware-unproven"])
