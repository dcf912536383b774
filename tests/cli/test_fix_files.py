"""The file that fix writes, and the files that it leaves alone."""

import os
import stat

import numpy as np
import onnx
import onnx.parser
import onnx.printer
import pytest

from tests.cli import fixable
from tests.cli.fixable import between, run_on_cpu
from tests.cli.fixing import CUDA, WEBGPU, fix, rules_of
from tests.cli.harness import whereran
from tests.cli.networks import perceptron

X = np.random.default_rng(0).normal(size=(3, 32)).astype(np.float32)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_all_that_is_not_rewritten_is_kept(save, tmp_path):
    model = perceptron("Atan")
    model.doc_string, model.producer_name, model.model_version = "Größe", "a maker", 7
    model.graph.node[0].doc_string = "the first layer"
    onnx.helper.set_model_props(model, {"sample_rate": "24000"})
    fix(save(model), fixed := tmp_path / "fixed.onnx", *CUDA)
    result = onnx.load(fixed)
    assert (result.doc_string, result.producer_name, result.model_version) == ("Größe", "a maker", 7)
    assert (result.graph.input, result.graph.output) == (model.graph.input, model.graph.output)
    ends = [
        [onnx.printer.to_text(node) + node.doc_string for node in (each.graph.node[0], each.graph.node[-1])]
        for each in (result, model)
    ]
    assert ends[0] == ends[1]
    assert {node.domain for node in result.graph.node} == {""}
    properties = {entry.key: entry.value for entry in result.metadata_props}
    assert len(properties.pop("whereran.fix.sha256")) == 64
    assert properties == {"sample_rate": "24000", "whereran.fix": "opset 17\natan-by-series exact Atan act\n"}


def test_the_result_is_the_same_each_time_and_needs_no_second_fix(save, tmp_path):
    original = save(fixable.stft())
    for name in ("a.onnx", "b.onnx", "b.onnx"):
        assert fix(original, tmp_path / name, *CUDA).status == 0
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()
    again = fix(tmp_path / "a.onnx", tmp_path / "c.onnx", *CUDA)
    assert (again.status, rules_of(again), (tmp_path / "c.onnx").exists()) == (0, {}, False)


def test_nodes_in_any_order(save, tmp_path):
    model = perceptron("Atan")
    fix(save(model), tmp_path / "sorted.onnx", *CUDA)
    nodes = list(reversed(model.graph.node))
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    assert fix(save(model), tmp_path / "reversed.onnx", *CUDA).session["placement"] == "full"
    assert (tmp_path / "reversed.onnx").read_bytes() == (tmp_path / "sorted.onnx").read_bytes()


@pytest.mark.parametrize("constant_is_last", [False, True])
def test_a_rewrite_is_tested_on_the_values_that_reach_it_in_any_order(save, tmp_path, constant_is_last):
    """Float32 cannot tell 1e9 + 0.1 from 1e9, which only the model's own values show."""
    constant = "big = Constant<value = double {1e9}>()"
    body = "d = Cast<to = 11>(a) e = Add(d, big) [cancel] g = Sub(e, big) k = Cast<to = 1>(g) b = Add(k, a)"
    model = between(f"{body} {constant}" if constant_is_last else f"{constant} {body}")
    result = fix(save(model), tmp_path / "fixed.onnx", *WEBGPU, "--inexact")
    assert "cancel" not in rules_of(result)
    assert any("on the model's own values" in node["why"] for node in result.report["fix"]["left"])


def test_nodes_without_names(save, tmp_path):
    model = fixable.atan()
    for node in model.graph.node:
        node.ClearField("name")
    assert rules_of(fix(save(model), tmp_path / "fixed.onnx", *CUDA)) == {"b": "atan-by-series"}


def test_only_the_function_that_needs_it_is_inlined(save, tmp_path):
    model = between("t = test.Angle(a) b = test.Grow(t)")
    for name, op in (("Angle", "Atan"), ("Grow", "Exp")):
        text = f'<domain: "test", opset_import: ["": 17]> {name} (p) => (q) {{ q = {op}(p) }}'
        model.functions.append(onnx.parser.parse_function(text))
    original, fixed = save(model), tmp_path / "fixed.onnx"
    assert fix(original, fixed, *CUDA).session["placement"] == "full"
    onnx.checker.check_model(fixed, full_check=True)
    assert [node.op_type for node in onnx.load(fixed).graph.node if node.domain] == ["Grow"]
    np.testing.assert_allclose(run_on_cpu(fixed, x=X), run_on_cpu(original, x=X), rtol=1e-5)


def test_a_result_with_external_data_stands_on_its_own(save, tmp_path):
    (source := tmp_path / "source").mkdir()
    original = save(perceptron("Atan"), "source/m.onnx", save_as_external_data=True, location="weights.bin")
    before, wanted = contents(source), run_on_cpu(original, x=X)
    fixed = tmp_path / "fixed.onnx"
    for _ in range(2):
        assert fix(original, fixed, *CUDA).status == 0
    assert contents(source) == before
    source.rename(tmp_path / "gone")
    onnx.checker.check_model(fixed, full_check=True)
    np.testing.assert_allclose(run_on_cpu(fixed, x=X), wanted, atol=1e-5)


def test_a_private_model_gives_a_private_result(save, tmp_path):
    (original := save(perceptron("Atan"), save_as_external_data=True, location="weights.bin")).chmod(0o600)
    (out := tmp_path / "out").mkdir()
    fix(original, out / "fixed.onnx", *CUDA)
    assert [stat.S_IMODE(path.stat().st_mode) for path in out.iterdir()] == [0o600, 0o600]


@pytest.mark.parametrize(
    "out", ["m.onnx", "symlink.onnx", "hardlink.onnx", "weights.bin", "theirs.onnx", "notes.txt", "free.onnx"]
)
def test_no_file_of_the_user_is_overwritten(save, tmp_path, out):
    original = save(perceptron("Atan"), "m.onnx", save_as_external_data=True, location="weights.bin")
    (tmp_path / "symlink.onnx").symlink_to(original)
    os.link(original, tmp_path / "hardlink.onnx")
    save(fixable.atan(), "theirs.onnx")
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "free.onnx.data").write_text("mine too")
    before = contents(tmp_path)
    assert "--out" in fix(original, tmp_path / out, *CUDA).refusal()
    assert contents(tmp_path) == before


def test_a_result_that_the_user_has_edited_is_theirs(save, tmp_path):
    fix(original := save(fixable.atan()), fixed := tmp_path / "fixed.onnx", *CUDA)
    (edited := onnx.load(fixed)).doc_string = "a week of work"
    onnx.save(edited, fixed)
    assert "not as fix wrote it" in fix(original, fixed, *CUDA).refusal()


def test_a_link_to_an_earlier_result_is_refused(save, tmp_path):
    fix(original := save(fixable.atan()), fixed := tmp_path / "fixed.onnx", *CUDA)
    (link := tmp_path / "current.onnx").symlink_to(fixed)
    assert "symbolic link" in fix(original, link, *CUDA).refusal()


def test_an_uncalled_function_does_not_spoil_a_move_to_another_opset(save, tmp_path):
    model = fixable.pool_and_pad()
    text = '<domain: "test", opset_import: ["": 22]> Idle (p) => (q) { q = GlobalLpPool(p) r = Gelu(p) }'
    model.functions.append(onnx.parser.parse_function(text))
    result = fix(save(model), fixed := tmp_path / "fixed.onnx", *CUDA)
    assert result.status == 0
    assert not onnx.load(fixed).functions


def test_a_result_is_not_fixed_in_place(save, tmp_path):
    fix(save(fixable.atan()), fixed := tmp_path / "fixed.onnx", *CUDA)
    assert "never changes your model" in fix(fixed, fixed, *CUDA).refusal()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "--out"),
        (("--out", "."), "is a folder"),
        (("--out", "no/where.onnx"), "no/where.onnx"),
        (("--out", "r.json", "--output", "r.json"), "--output"),
    ],
)
def test_bad_calls(save, tmp_path, flags, message):
    assert message in whereran("fix", save(fixable.atan()), *CUDA, *flags, cwd=tmp_path).refusal()


@pytest.fixture
def folder(save, tmp_path):
    (path := tmp_path / "pipeline").mkdir()
    save(perceptron("Atan"), "pipeline/encoder.onnx", save_as_external_data=True, location="encoder.bin")
    save(perceptron(), "pipeline/decoder.onnx", save_as_external_data=True, location="decoder.bin")
    (path / "tokenizer.json").write_text("{}")
    return path


def test_a_folder_gives_a_whole_folder(folder, tmp_path):
    for _ in range(2):
        result = fix(folder, out := tmp_path / "out", *CUDA)
        assert [session["placement"] for session in result.report["sessions"]] == ["full", "full"]
    source, written = contents(folder), contents(out)
    assert sorted(str(name) for name in source if written.get(name) == source[name]) == [
        "decoder.bin",
        "decoder.onnx",
        "tokenizer.json",
    ]
    assert whereran("check", out, *CUDA).status == 0
    (out / "tokenizer.json").write_text("[]")
    assert "tokenizer.json" in fix(folder, out, *CUDA).refusal()
    (out / "notes.txt").write_text("mine")
    assert "notes.txt" in fix(folder, out, *CUDA).refusal()
    assert "never changes your model" in fix(folder, folder / "inside", *CUDA).refusal()


def test_a_linked_subfolder_is_copied_and_a_loop_of_links_is_not(folder, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    (shared / "vocabulary.txt").write_text("words")
    (shared / "up").symlink_to(tmp_path)
    (folder / "tokenizer").symlink_to(shared)
    fix(folder, out := tmp_path / "out", *CUDA)
    assert [(str(name), text) for name, text in contents(out / "tokenizer").items()] == [("vocabulary.txt", b"words")]


def test_checks_help_for_a_folder_fixes_the_folder(folder, tmp_path):
    command = whereran("check", "pipeline", *CUDA, "--json", cwd=tmp_path).finding("cpu-nodes").split("`")[1]
    assert whereran(*command.split()[1:], cwd=tmp_path).status == 0
    assert whereran("check", tmp_path / "fixed", *CUDA).status == 0
