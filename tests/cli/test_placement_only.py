"""check --runs 0."""

import pytest

from scripts import models
from tests.cli.harness import CUSTOM_OPS, check, judged
from tests.cli.networks import custom, island, network, perceptron


def test_the_reasons_are_found_with_no_run(save):
    result = judged("check", save(custom("Crash")), "--runs", 0, "--custom-ops", CUSTOM_OPS)
    assert ("runtime-crashed" in result.codes, result.on_cpu) == (False, [("Crash", "no-kernel")])
    assert (result.session["timing"]["first_run_ms"], result.session["outputs"]["result"]) == (None, "not-compared")


def test_a_run_on_the_cpu_that_never_ends_is_given_up(save):
    body = "body = g (int64 i, bool c, float[n] v) => (bool d, float[n] w) { d = Identity(c) w = Sin(v) }"
    loop = f'h = Hardmax(x) z = Loop<{body}>(forever, "", h) k = NonZero(z) y = Neg(z)'
    result = judged("check", save(network("(float[n] x) => (k, y)", loop, forever=2**60)), "--runs", 0)
    assert ("Hardmax", "no-kernel") in result.on_cpu
    assert "the model was not run" in result.finding("analysis-incomplete")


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
