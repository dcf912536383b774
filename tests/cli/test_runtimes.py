"""Finding and loading the user's own runtime."""

import shutil
import sys
from pathlib import Path

import pytest

from scripts.places import BIN, DEV, WEBGPU_LIBRARY
from tests.cli.harness import WEBGPU, check, whereran
from tests.cli.networks import island, perceptron

VENV = DEV / "python"


@pytest.mark.parametrize(
    ("runtime", "version"),
    [
        (DEV / "ort-1.16", "1.16.3"),
        pytest.param(DEV / "ort-1.20", "1.20.1", marks=pytest.mark.full),
        (VENV, "1.32."),
        (VENV / "bin/python", "1.32."),
    ],
    ids=["conda-1.16", "conda-1.20", "venv", "interpreter"],
)
def test_a_cpu_build_has_no_accelerator_and_passes_when_the_cpu_is_asked_for(save, runtime, version):
    path = save(island())
    bare = check(path, runtime=runtime)
    assert bare.session["runtime"]["version"].startswith(version)
    assert (bare.judgement, bare.codes) == (("cpu", "none", 1), ["no-accelerator"])
    asked = check(path, "--provider", "cpu", runtime=runtime)
    assert (asked.judgement, asked.codes) == (("cpu", "none", 0), [])
    assert asked.on_cpu == [("Hardmax", None), ("MatMul", None), ("MatMul", None)]
    assert asked.session["timing"]["p50_ms"] > 0


@pytest.mark.parametrize("path", [WEBGPU, WEBGPU / "node_modules", WEBGPU_LIBRARY.parent, WEBGPU_LIBRARY])
def test_npm_by_project_package_folder_or_library(save, path):
    assert check(save(perceptron()), runtime=path).session["runtime"]["path"] == str(WEBGPU_LIBRARY)


def test_an_unpacked_release(save, tmp_path):
    library = tmp_path / "onnxruntime linux é/lib/libonnxruntime.so"
    library.parent.mkdir(parents=True)
    library.symlink_to(WEBGPU_LIBRARY)
    assert check(save(perceptron()), runtime=library.parents[1]).session["active"] == ["webgpu", "cpu"]


def test_the_order_in_which_a_runtime_is_looked_for(save):
    path = save(perceptron())
    signs = [
        ("WHERERAN_RUNTIME", {"WHERERAN_RUNTIME": WEBGPU}),
        ("VIRTUAL_ENV", {"VIRTUAL_ENV": VENV}),
        ("CONDA_PREFIX", {"CONDA_PREFIX": DEV / "ort-1.16"}),
        ("python3 on PATH", {"PATH": Path(sys.executable).parent}),
        ("./node_modules", {"cwd": WEBGPU}),
        ("LD_LIBRARY_PATH", {"LD_LIBRARY_PATH": WEBGPU_LIBRARY.parent}),
    ]
    settings = {"PATH": ""}
    for name, sign in reversed(signs):
        settings |= sign
        result = whereran("check", path, "--provider", "cpu", "--json", **settings)
        assert result.session["runtime"]["found_by"] == name


def test_no_runtime_anywhere(save, tmp_path):
    assert "found no ONNX Runtime" in whereran("check", save(perceptron()), PATH="", cwd=tmp_path).refusal()


def test_a_wheel_too_old_to_ship_the_library(save):
    message = check(save(perceptron()), runtime=DEV / "wheel-1.16").refusal()
    assert "onnxruntime 1.16.3 package" in message
    assert "ships no shared library" in message


def test_paths_that_hold_no_runtime(save, tmp_path):
    path = save(perceptron())
    shutil.copy(path, tmp_path / "libbroken.so")
    assert "does not exist" in check(path, runtime=tmp_path / "nowhere").refusal()
    assert "there is no ONNX Runtime in" in check(path, runtime=tmp_path).refusal()
    assert "invalid ELF header" in check(path, runtime=tmp_path / "libbroken.so").refusal()
    assert "is not ONNX Runtime" in check(path, runtime=BIN / "libcustom_ops.so").refusal()


@pytest.mark.parametrize("change", ["ir_version", "opset"])
def test_a_model_newer_than_the_runtime(save, change):
    model = perceptron()
    if change == "opset":
        model.opset_import[0].version = 22
    else:
        model.ir_version = 10
    result = check(save(model), "--provider", "cpu", runtime=DEV / "ort-1.16")
    assert (result.status, result.codes) == (1, ["model-too-new"])


def test_the_environment_is_recorded_without_other_variables(save):
    result = check(save(perceptron()), CUDA_VISIBLE_DEVICES="", MY_TOKEN="hunter2")
    environment = result.report["environment"]
    assert environment["cpu"] in Path("/proc/cpuinfo").read_text()
    assert environment["kernel"] == Path("/proc/sys/kernel/osrelease").read_text().strip()
    assert environment["variables"]["CUDA_VISIBLE_DEVICES"] == ""
    assert "hunter2" not in result.stdout
