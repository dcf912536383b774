"""check --runs 0."""

import pytest

from scripts import models
from tests.cli.harness import CUSTOM_OPS, check, judged
from tests.cli.networks import island, network, perceptron


def test_the_reasons_are_found_with_no_run(save):
    crashing = network("(float[2, 16] x) => (float[2, 16] y)", "a = Neg(x) y = test.Crash(a)")
    result = judged("check", save(crashing), "--runs", 0, "--custom-ops", CUSTOM_OPS)
    assert (result.codes, result.on_cpu) == (["software-adapter", "cpu-nodes"], [("Crash", "no-kernel")])
    assert (result.session["timing"]["first_run_ms"], result.session["outputs"]["result"]) == (None, "not-compared")


def test_the_placement_is_that_of_a_whole_check(save):
    model = save(island())
    assert check(model, "--runs", 0).on_cpu == check(model).on_cpu == [("Hardmax", "no-kernel")]


def test_a_gpu_that_ran_nothing_is_not_proved(save, two_adapters):
    model = save(perceptron())
    assert check(model, **two_adapters).judgement == ("accelerated", "full", 0)
    assert check(model, "--runs", 0, **two_adapters).judgement == ("unproven", "full", 3)
    assert check(model, "--runs", 0, "--allow", "hardware-unproven", **two_adapters).status == 0


def test_fix_needs_runs_for_its_proof(save, tmp_path):
    assert "--runs" in judged("fix", save(island()), "--out", tmp_path / "out.onnx", "--runs", 0).refusal()


@pytest.mark.full
def test_piper_is_placed_with_no_run_on_the_provider():
    result = judged("check", models.piper(), "--runs", 0)
    assert (result.judgement, result.session["timing"]["first_run_ms"]) == (("emulated", "partial", 1), None)
    assert ("NonZero", "no-kernel") in result.on_cpu
