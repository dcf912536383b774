"""Help, explanations and bad calls."""

import re
import shlex

import pytest

from scripts.places import ROOT
from tests.cli.harness import CUSTOM_OPS, check, whereran
from tests.cli.networks import perceptron


@pytest.mark.parametrize("command", [[], ["check"], ["fix"], ["doctor"], ["report"], ["explain"]])
def test_help_has_examples_that_are_valid_calls(tmp_path, command):
    result = whereran(*command, "--help")
    examples = re.findall(r"^  whereran (.*)", result.stdout.partition("Examples:")[2], re.MULTILINE)
    assert (result.status, bool(examples)) == (0, True)
    for example in examples:
        tried = whereran(*shlex.split(example), cwd=tmp_path, PATH="")
        assert "--help" not in tried.stderr
        assert "did you mean" not in tried.stderr


def test_explain_takes_a_code_in_any_case():
    assert "What to do: " in whereran("explain", "CPU-nodes").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no command"),
        (["chek"], "did you mean check?"),
        (["model.onnx"], "whereran check model.onnx"),
        (["check"], "MODEL is required"),
        (["doctor", "--log", "a.log", "--provider", "cuda"], "cannot be combined with"),
        (["doctor", "--log", "a.log", "--timeout", "1"], "cannot be combined with"),
        (["doctor", "--log", "m.ONNX"], "try `whereran check m.ONNX`"),
        (["doctor", "--log", ROOT / "tests/fixtures/format-1/doctor.json"], "try `whereran report"),
        (["report", ROOT / "tests/fixtures/format-1/gate.json", "--allow", "cpu-nodes"], "run `whereran gate` again"),
        (["gate", "--provider", "cuda"], "a key in its config"),
        (["gate", "model.onnx"], "`whereran lock MODEL`"),
        (["gate", "--watch", "--metrics", "9464", "true"], "HOST:PORT"),
        (["watch", "--require", "absent.onnx", "true"], "does not exist"),
        (["image", "pod.yaml", "--preload", "ort"], "for an image"),
        (["image", ROOT / "include", "--tag", "x"], "is a root folder"),
        (["doctor", "--preload", "jax"], "is not one of none, ort, torch"),
        (["explain", "cpu-node"], "did you mean cpu-nodes?"),
        (["report", "r.json", "--max-cpu-nodes", "1"], "needs --rejudge"),
    ],
)
def test_bad_commands(arguments, message):
    assert message in whereran(*arguments).refusal()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--providr cuda", "did you mean --provider?"),
        ("--provider cude", "did you mean cuda?"),
        ("--provider gpu", "leave it out"),
        ("--out r.json", "did you mean --output?"),
        ("--goal p95", "it is for tune"),
        ("--seed 1 --seed 2", "--seed is given more than once"),
        ("--predict --tolerance 0.1", "--tolerance"),
        ("--provider cuda,cpu", "repeat --provider"),
        ("--provider cuda --provider CUDA", "given twice"),
        ("--provider cuda:device_id", "KEY=VALUE"),
        ("--allow cpu_nodes", "did you mean cpu-nodes?"),
        ("--runs -1", "--runs"),
        ("--timeout nan", "--timeout"),
        ("--seed -1", "--seed"),
        ("--max-cpu-nodes 1.5", "--max-cpu-nodes"),
        ("--shape x=1x-2", "--shape"),
        ("--custom-ops absent.so", "does not exist"),
        ("--session-config ep.context_enable=1", "write files"),
        ("other.onnx", "unexpected argument other.onnx"),
    ],
)
def test_bad_flags(save, flags, message):
    assert message in check(save(perceptron()), *flags.split()).refusal()


def test_help_as_a_word():
    assert whereran("help", "watch").stdout == whereran("watch", "--help").stdout
    assert whereran("help").stdout == whereran("--help").stdout


def test_allowing_a_hang_does_not_allow_what_it_left_unknown(save, tmp_path):
    flags = ["--custom-ops", CUSTOM_OPS, "--session-config", "test.mood=stuck", "--timeout", "2"]
    flags += ["--output", tmp_path / "r.json"]
    result = check(save(perceptron()), *flags, "--allow", "runtime-hung")
    assert (result.status, result.codes) == (3, ["runtime-hung", "placement-unknown"])
    assert whereran("report", tmp_path / "r.json", "--allow", "placement-unknown").status == 0
    assert check(save(perceptron()), *flags).codes == ["runtime-hung"]
    assert whereran("report", tmp_path / "r.json", "--allow", "runtime-hung").status == 3
