"""Models as they lie on disk: large, linked, converted or broken."""

import os
import resource
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest

from scripts.places import DEV, WHERERAN
from tests.cli.harness import WEBGPU, Result, check, environment
from tests.cli.networks import island, network, perceptron

EXTERNAL = {"save_as_external_data": True, "location": "weights.bin"}
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 90387606\n".encode()


@pytest.mark.parametrize("runtime", [WEBGPU, DEV / "ort-1.16"], ids=["1.31", "1.16"])
def test_external_data_from_another_folder_is_left_as_it_was(save, tmp_path, runtime):
    path = save(island(), "my modèle.onnx", **EXTERNAL)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    result = check(os.path.relpath(path, "/usr"), runtime=runtime, cwd="/usr")
    assert ("Hardmax" in dict(result.on_cpu), "analysis-incomplete" in result.codes) == (True, False)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_links_in_a_hugging_face_cache(save, tmp_path):
    path = save(island(), **EXTERNAL)
    snapshot = tmp_path / "snapshots/main/onnx"
    snapshot.mkdir(parents=True)
    (tmp_path / "blobs").mkdir()
    for file, blob in [(path, "1a2b"), (tmp_path / "weights.bin", "3c4d")]:
        file.rename(tmp_path / "blobs" / blob)
        (snapshot / file.name).symlink_to(f"../../../blobs/{blob}")
    result = check(snapshot / path.name)
    assert (result.on_cpu, result.session["outputs"]["result"]) == ([("Hardmax", "no-kernel")], "match")
    (tmp_path / "blobs/3c4d").unlink()
    assert "is a link to ../../../blobs/3c4d" in check(snapshot / path.name).refusal()


def as_ort_file(path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path.with_suffix(".ort"))
    onnxruntime.InferenceSession(path, options)
    return path.with_suffix(".ort")


def test_an_ort_file(save):
    result = check(as_ort_file(save(perceptron())), "--dim", "rows=4")
    assert (result.judgement, result.codes) == (("emulated", "full", 1), ["software-adapter"])
    assert (result.session["inputs"][0]["dims"], result.session["outputs"]["result"]) == ([4, 32], "match")


def test_an_ort_file_that_is_split_cannot_run(save):
    result = check(as_ort_file(save(island())))
    assert result.on_cpu == [("Hardmax", "no-kernel")]
    assert "Status Message: All inputs must be tensors on WebGPU buffers" in result.finding("run-failed")
    assert "use the .onnx file" in result.finding("cpu-nodes")


def check_with_small_files_only(path, *flags):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    command = [WHERERAN, "check", path, "--runtime", WEBGPU, "--json", *flags]
    done = subprocess.run(command, env=environment(), preexec_fn=limit, capture_output=True, text=True, check=False)
    return Result(done.returncode, done.stdout, done.stderr)


def test_no_copy_of_the_weights_is_written_even_when_ort_folds_them(save):
    model = network("(float[1, 1024] x) => (y)", "t = Transpose(w) s = Sin(t) y = MatMul(x, s)", w=(1024, 1024))
    result = check_with_small_files_only(save(model), "--provider", "cpu")
    assert (result.codes, result.on_cpu) == ([], [("MatMul", None)])


@pytest.mark.full
def test_a_model_over_two_gigabytes(save, tmp_path):
    count, rows, width = 24, 25_000, 1024
    body = " ".join(f"g{i} = Gather(w{i}, ids) s{i + 1} = Add(s{i}, g{i})" for i in range(count))
    model = network(f"(int32[2] ids, float[2, {width}] s0) => (y)", f"{body} y = Hardmax(s{count})")
    size = rows * width * 4
    for i in range(count):
        weight = model.graph.initializer.add(name=f"w{i}", data_type=onnx.TensorProto.FLOAT, dims=[rows, width])
        weight.data_location = onnx.TensorProto.EXTERNAL
        for key, value in {"location": "zeros.bin", "offset": i * size, "length": size}.items():
            weight.external_data.add(key=key, value=str(value))
    with (tmp_path / "zeros.bin").open("wb") as zeros:
        zeros.truncate(count * size)
    assert count * size > 2**31
    result = check(save(model), "--runs", "1")
    assert (result.on_cpu, result.session["outputs"]["result"]) == ([("Hardmax", "no-kernel")], "match")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (LFS_POINTER, "is a Git LFS pointer"),
        (b"\xef\xbb\xbf\n<!DOCTYPE html><html><title>Sign in</title>", "is an HTML page"),
        (b'{"error": "Invalid credentials"}', 'is text that starts "{"error"'),
        (b"PK\x03\x04" + bytes(60), "PyTorch checkpoint"),
        (np.random.default_rng(0).bytes(4000), "ONNX model"),
        (bytes(4000), "not a usable ONNX model"),
        (b"\x14\x00\x00\x00ORTM" + bytes(60), "damaged"),
    ],
    ids=["empty", "lfs", "html", "json", "zip", "noise", "zeros", "ort"],
)
def test_files_that_are_not_models(tmp_path, content, cause):
    (tmp_path / "model.onnx").write_bytes(content)
    assert cause in check(tmp_path / "model.onnx").refusal()


@pytest.mark.parametrize("kept", [1, 30, 5000, -3])
def test_a_truncated_model(save, kept):
    path = save(perceptron())
    path.write_bytes(path.read_bytes()[:kept])
    assert "is truncated" in check(path).refusal()


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "which is missing"), (bytes(100), "is truncated"), (LFS_POINTER, "Git LFS pointer")]
)
def test_broken_external_data(save, tmp_path, content, cause):
    path = save(perceptron(), **EXTERNAL)
    (tmp_path / "weights.bin").unlink()
    if content:
        (tmp_path / "weights.bin").write_bytes(content)
    message = check(path).refusal()
    assert "weights.bin" in message
    assert cause in message


def test_paths_that_are_not_files(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "no model in it" in check(tmp_path).refusal()
    assert "No such file" in check(tmp_path / "absent.onnx").refusal()
    assert "not a regular file" in check(tmp_path / "pipe").refusal()


def test_a_graph_that_is_not_valid(save):
    assert "nowhere" in check(save(network("(float[2] x) => (y)", "y = Add(x, nowhere)"))).refusal()
