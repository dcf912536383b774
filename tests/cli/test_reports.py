"""Saved reports, the other formats, and what a terminal shows."""

import html.parser
import json
import os
import pty
import re
import subprocess
from xml.etree import ElementTree

import jsonschema
import onnx
import pytest

from scripts.places import ROOT, WHERERAN
from tests.cli.harness import SCHEMA, WEBGPU, check, environment, whereran
from tests.cli.networks import island, perceptron

HOSTILE = '<script>"x"</script> \x1b[31m `a` | \\ $(b)\n# c'
FORMATS = ["json", "html", "md", "xml", "prom"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A folder with one check in every format, and what it showed in `screen`. Its names are hostile."""
    folder = tmp_path_factory.mktemp("saved")
    model = island()
    model.graph.node[1].name = HOSTILE
    onnx.save(model, folder / 'a"<b>\n.onnx')
    flags = [word for extension in FORMATS for word in ("--output", f"r.{extension}")]
    result = whereran("check", 'a"<b>\n.onnx', "--runtime", WEBGPU, *flags, cwd=folder)
    assert (result.status, result.stderr) == (1, "")
    (folder / "screen").write_text(result.stdout)
    return folder


def test_the_schema_is_one():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)


def test_the_screen_has_the_verdict_then_the_proof_then_the_findings(saved):
    lines = (saved / "screen").read_text().splitlines()
    assert lines[0].startswith("EMULATED  ")
    labels = [line.split()[0] for line in lines[2:10]]
    assert labels == ["requested", "loaded", "assigned", "copies", "executed", "hardware", "outputs", "inputs"]
    headings = [line.partition(":")[0] for line in lines[10:] if line[:1].strip()]
    assert headings == ["error[software-adapter]", "error[cpu-nodes]"]
    assert "\x1b" not in "".join(lines)


@pytest.mark.parametrize("flags", [[], ["--rejudge"]])
def test_a_saved_report_gives_all_that_the_check_gave(saved, tmp_path, flags):
    outputs = [word for extension in FORMATS for word in ("--output", tmp_path / f"R.{extension.upper()}")]
    result = whereran("report", saved / "r.json", *flags, *outputs)
    assert (result.status, result.stdout) == (1, (saved / "screen").read_text())
    for extension in FORMATS:
        assert (tmp_path / f"R.{extension.upper()}").read_text() == (saved / f"r.{extension}").read_text()


def test_thresholds_and_allowances_are_saved(saved, tmp_path):
    flags = ["--rejudge", "--max-cpu-nodes", "1", "--allow", "Software-Adapter", "--output", tmp_path / "new.json"]
    assert whereran("report", saved / "r.json", *flags).status == 0
    again = whereran("report", tmp_path / "new.json", "--rejudge", "--json")
    assert (again.status, again.report["policy"]) == (0, {"max_cpu_nodes": 1, "allow": ["software-adapter"]})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_as_windows_saves_it(saved, tmp_path, encoding):
    (tmp_path / "r.json").write_text((saved / "r.json").read_text(), encoding, newline="\r\n")
    assert whereran("report", tmp_path / "r.json").stdout == (saved / "screen").read_text()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:900], "parse error"),
        (lambda text: "{}", 'it has no "schema"'),
        (lambda text: "[" * 100_000, "nests more than 64 deep"),
        (lambda text: json.dumps(json.loads(text) | {"schema": 2}), "its schema is 2"),
    ],
    ids=["truncated", "other-json", "deep", "later"],
)
def test_files_that_are_not_reports(saved, tmp_path, damage, cause):
    (tmp_path / "r.json").write_text(damage((saved / "r.json").read_text()))
    assert cause in whereran("report", tmp_path / "r.json").refusal()


def test_verbose_adds_the_environment_and_every_cpu_node(saved):
    screen = whereran("report", "-v", saved / "r.json").stdout
    assert {"Environment", "Inputs", "CPU islands", "Nodes on the CPU"} <= set(screen.splitlines())


def test_names_stay_text_in_html(saved):
    tags, texts = [], []
    parser = html.parser.HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed((saved / "r.html").read_text())
    assert (tags.count("script"), tags[-1]) == (1, "script")
    assert '<script>"x"</script>' in "".join(texts)


def test_names_stay_text_in_markdown(saved):
    outside_code = re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", (saved / "r.md").read_text())
    assert "script" not in outside_code
    assert re.findall(r"^# .*", outside_code, re.MULTILINE) == ["# EMULATED"]


def test_junit_fails_for_each_error(saved):
    suite = ElementTree.parse(saved / "r.xml").find("testsuite")
    assert [failure.get("type") for failure in suite.iter("failure")] == ["software-adapter", "cpu-nodes"]
    assert (suite.get("tests"), suite.get("failures")) == (str(len(suite)), "2")


def test_prometheus_lines_are_well_formed(saved):
    label = r'\w+="(?:[^"\\\n]|\\["\\n])*"'
    samples = [line for line in (saved / "r.prom").read_text().splitlines() if not line.startswith("#")]
    values = dict(re.fullmatch(rf"(\w+)\{{{label}(?:,{label})*\}} (\S+)", line).groups() for line in samples)
    assert [values[f"whereran_{name}"] for name in ("accelerated", "cpu_nodes", "exit_status")] == ["0", "1", "1"]


def on_a_terminal(*arguments, **variables):
    ours, theirs = pty.openpty()
    env = environment(**{"TERM": "xterm"} | variables)
    subprocess.run([WHERERAN, *arguments], env=env, stdout=theirs, stderr=theirs, check=False)
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as terminal:
        return terminal.read(65536).decode()


def test_colour_only_on_a_terminal_that_wants_it(saved):
    assert "\x1b[1;31mEMULATED" in on_a_terminal("report", saved / "r.json")
    assert "\x1b" not in on_a_terminal("report", saved / "r.json", NO_COLOR=1)
    assert "\x1b" not in on_a_terminal("report", saved / "r.json", TERM="dumb")


def test_progress_only_on_a_terminal(save):
    path = save(perceptron())
    assert "loading the model..." in on_a_terminal("check", path, "--runtime", WEBGPU)
    assert check(path).stderr == ""


def test_outputs_that_cannot_be_written_are_refused_before_any_work(save, tmp_path):
    path = save(perceptron(), "model.json")
    before = path.read_bytes()
    assert "does not say which format" in check(path, "--output", tmp_path / "r.txt").refusal()
    assert "cannot write" in check(path, "--output", tmp_path / "absent/r.json").refusal()
    assert "is also an input file of this command" in check(path, "--output", path).refusal()
    assert path.read_bytes() == before


@pytest.mark.parametrize("flags", [[], ["--rejudge"]])
def test_a_report_of_the_first_format_opens_whole(flags):
    """It was recorded on lavapipe, and must never be regenerated."""
    path = ROOT / "tests/fixtures/report-schema-1.json"
    stored, result = json.loads(path.read_text()), whereran("report", path, "--json", *flags)
    assert (result.judgement, result.codes) == (("emulated", "partial", 1), ["software-adapter", "cpu-nodes"])
    for key in ("model", "runtime", "timing", "inputs", "nodes"):
        assert result.session[key] == stored["sessions"][0][key]
