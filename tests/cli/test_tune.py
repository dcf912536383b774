"""tune. Gains are planted, through an operator that sleeps unless a session entry says otherwise."""

import json
import os
import re
import subprocess
import tomllib

import numpy as np
import pytest

from scripts.places import DEV, ROOT, WHERERAN
from tests.cli.harness import CUSTOM_OPS, WEBGPU, Result, check, environment, judged, whereran
from tests.cli.networks import custom, island, network, perceptron, sandwich
from tests.cli.pasting import COMPILER, cpp_sums, expected_sums, python_sums
from tests.cli.watching import PLUGIN

CPU = DEV / "python"
SOFTWARE = {"ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": 1}


def tune(model, *flags, tries=(), budget=2, **more):
    own = [word for text in tries for word in ("--try", text)] + (["--skip", "all"] if tries else [])
    return judged("tune", model, "--budget", budget, "--custom-ops", CUSTOM_OPS, *own, *flags, **more)


def on_cpu(model, *flags, **more):
    return tune(model, "--provider", "cpu", *flags, runtime=CPU, **more)


def trials(result):
    return {trial["setting"]: trial for trial in result.report["tuning"]["trials"]}


def moody_perceptron():
    """The operator doubles the perceptron's output."""
    model = perceptron()
    model.graph.node[-1].output[0] = "half"
    model.graph.node.add(op_type="Moody", domain="test", input=["half"], output=["last"])
    model.graph.node.add(op_type="Abs", input=["last"], output=["y"])
    return model


def test_a_gain_is_confirmed_and_faults_are_rejected_with_their_reasons(save):
    # The first four candidates always run, however slow the machine.
    moods = [f"test.mood={mood}" for mood in ("Crash", "wrong", "stale", "quick")]
    result = on_cpu(save(custom("Moody")), tries=moods, budget=4)
    tuning, found = result.report["tuning"], trials(result)
    assert (result.status, tuning["chosen"], result.codes) == (0, ["test.mood=quick"], [])
    assert [found[mood]["outcome"] for mood in moods] == ["rejected"] * 3 + ["better"]
    assert "crashes while running the model: SIGSEGV" in found[moods[0]]["reason"]
    assert found[moods[1]]["reason"].startswith("it changes the output y in run 1 of 4")
    assert found[moods[2]]["reason"].startswith("it changes the output y in run 2 of 4")
    duel = tuning["confirmation"]["duel"]
    assert tuning["confirmation"]["pairs"] >= 3
    assert duel["time_ratio"]["high"] < 0.5
    assert duel["tried"]["p50_ms"] < 20 < duel["given"]["p50_ms"]
    refusing = trials(on_cpu(save(custom("Moody")), tries=["test.mood=Refuse"]))["test.mood=Refuse"]
    assert (refusing["outcome"], "Name:'special'" in refusing["reason"]) == ("rejected", True)


def test_given_inputs_are_varied_too(save, tmp_path):
    np.save(tmp_path / "x.npy", np.arange(32, dtype=np.float32).reshape(2, 16))
    result = on_cpu(save(custom("Moody")), "--inputs", tmp_path / "x.npy", tries=["test.mood=stale"])
    assert "in run 2 of 4" in trials(result)["test.mood=stale"]["reason"]
    assert (result.status, result.report["tuning"]["chosen"], result.report["tuning"]["snippets"]) == (0, [], None)


def test_a_candidate_that_hangs_is_ended(save, tmp_path):
    result = on_cpu(save(custom("Moody")), "--timeout", 2, tries=["test.mood=Hang"], HANG_PIDS=tmp_path / "pids")
    assert (result.status, trials(result)["test.mood=Hang"]["reason"]) == (0, "it hangs while running the model")


def test_a_faster_setting_that_leaves_the_device_is_rejected(save):
    leave = "webgpu:forceCpuNodeNames=up\nact"
    model = network("(float[256, 512] x) => (y)", "[up] a = MatMul(x, w) [act] b = Relu(a) y = Neg(b)", w=(512, 512))
    result = tune(save(model), tries=[leave])
    assert trials(result)[leave]["duel"]["time_ratio"]["value"] < 1
    assert (trials(result)[leave]["outcome"], result.report["tuning"]["chosen"]) == ("rejected", [])
    assert re.fullmatch("it puts [12] nodes? on the CPU, in place of 0", trials(result)[leave]["reason"])


def test_it_finds_too_many_threads_under_an_affinity_mask(save):
    body = " ".join(f"t{i + 1} = MatMul(t{i}, w)" for i in range(8))
    model = save(network("(float[128, 256] t0) => (t8)", body, w=np.eye(256, dtype=np.float32)))
    flags = ["--provider", "cpu", "--setting", "threads=16", "--runtime", CPU, "--budget", "8", "--json"]
    done = subprocess.run(
        [WHERERAN, "tune", model, *flags, "--skip", "session.intra_op.allow_spinning"],
        env=environment(),
        preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]),
        capture_output=True,
        text=True,
        check=False,
    )
    result = Result(done.returncode, done.stdout, done.stderr)
    assert [name for name in trials(result) if name.startswith("threads")] == ["threads=1"]
    assert (result.report["tuning"]["chosen"][0], result.session["settings"]["threads"]) == ("threads=1", "1")


def test_the_goals_of_memory_and_throughput(save):
    model, hungry = save(custom("Moody")), ("--session-config", "test.mood=hungry")
    tuning = on_cpu(model, "--goal", "memory", *hungry, tries=["test.mood=slow", "cpu_arena=off"]).report["tuning"]
    duel = tuning["confirmation"]["duel"]
    assert tuning["chosen"] == ["test.mood=slow"]
    assert duel["given"]["host_bytes"] - duel["tried"]["host_bytes"] == pytest.approx(1e8, rel=0.1)
    tries = ["test.mood=quick", "io_binding=device"]
    result = on_cpu(model, "--goal", "Throughput", "--concurrency", 2, tries=tries)
    assert 50 < result.report["tuning"]["confirmation"]["duel"]["given"]["runs_per_second"] <= 100
    assert trials(result)[tries[1]]["reason"] == "bound tensors serve one run at a time"


def test_binding_and_graph_capture_run_on_webgpu(save):
    tries = ["io_binding=device", "webgpu:enableGraphCapture=1", "io_binding=pinned"]
    found = trials(tune(save(perceptron()), "--dim", "rows=2", tries=tries))
    assert all(found[name]["duel"]["rounds"] >= 3 for name in tries[:2])
    assert "only CUDA and TensorRT have pinned memory" in found[tries[2]]["reason"]
    found = trials(tune(save(island()), "--dim", "rows=2", tries=tries[:2]))
    assert (found[tries[0]]["duel"] is None, found[tries[1]]["outcome"]) == (False, "rejected")
    assert "graph capture" in found[tries[1]]["reason"]


def test_bench_captures_a_graph_for_each_shape(save):
    flags = ["--provider", "webgpu:enableGraphCapture=1", "--setting", "io_binding=device", "--dim", "rows=1,8"]
    result = judged("bench", save(perceptron()), *flags, "--runs", 20, "--cold-starts", 1, "--concurrency", 2)
    assert (result.status, len(result.session["bench"]["levels"][0]["by_shape"])) == (0, 2)


def test_what_it_searches_follows_the_provider_and_the_model(save):
    convolution = sandwich("b = Conv(a, w)", "n, 2, 8, 8", w=(2, 2, 3, 3))
    listed = set(trials(tune(save(convolution), "--skip", "all")))
    assert {"webgpu:preferredLayout=NCHW", "webgpu:storageBufferCacheMode=simple", "fixed_dims=true"} < listed
    listed = set(trials(on_cpu(save(sandwich("b = Exp(a)")), "--skip", "all", "--setting", "cpu_arena=false")))
    assert {"cpu_arena=true", "arena_shrinkage=true", "memory_pattern=false", "optimisation=basic"} < listed
    assert not [name for name in listed if re.match("webgpu|cuda|io_binding|fixed_dims", name)]


def test_a_random_model_gets_only_settings_that_leave_its_work_alone(save):
    found = trials(on_cpu(save(sandwich("b = RandomUniformLike(a)")), budget=1))
    assert found["optimisation=basic"]["reason"].startswith("no output is the same in each run")
    assert found["threads=1"]["duel"]


def test_a_model_that_falls_back_is_not_tuned(save):
    result = tune(save(perceptron()), "--provider", "cuda")
    assert (result.status, result.session["verdict"], result.report["tuning"]["trials"]) == (1, "fallback", [])
    assert "cuda does not load it" in result.finding("not-tuned")


EVERY_SETTING = ["threads=1", "optimisation=extended", "memory_pattern=no", "fixed_dims=yes"]


@pytest.mark.parametrize(
    ("runtime", "provider", "settings"),
    [(CPU, "cpu", [*EVERY_SETTING, "arena_shrinkage=1"]), (PLUGIN, "webgpu", ["io_binding=device", "cpu_arena=0"])],
    ids=["cpu", "plugin"],
)
def test_the_code_and_the_section_that_it_prints_work(save, tmp_path, runtime, provider, settings):
    model = save(moody_perceptron(), 'a "model" \\ é.onnx')
    flags = ["--provider", provider, "--dim", "rows=2", *(f"--setting={text}" for text in settings)]
    result = tune(model, *flags, tries=["test.mood=quick"], runtime=runtime, **SOFTWARE)
    snippets, wanted = result.report["tuning"]["snippets"], expected_sums(perceptron(), lambda y: abs(2 * y))
    assert python_sums(snippets["python"], runtime) == pytest.approx(wanted, rel=1e-4)
    library = next(runtime.glob("**/capi/libonnxruntime.so.1*"))
    assert cpp_sums(snippets["cpp"], tmp_path, library) == pytest.approx(wanted, rel=1e-4)

    config = tmp_path / "whereran.toml"
    top = f'runtime = "{runtime}"\ncustom_ops = "{CUSTOM_OPS}"\nallow = ["software-adapter", "cpu-nodes"]\n'
    config.write_text(top + snippets["toml"])
    for command in (["check"], ["bench", model, "--runs", 20, "--cold-starts", 1], ["gate"]):
        used = whereran(*command, "--config", config, "--json", **SOFTWARE)
        assert (used.status, used.session["settings"]) == (0, result.session["settings"])
        assert used.report["evidence"]["sessions"][0]["request"]["session_config"] == {"test.mood": "[withheld]"}
        assert used.session["inputs"][0]["dims"] == [2, 32]

    (tmp_path / "r.json").write_text(result.stdout)
    screen = whereran("report", tmp_path / "r.json", "--rejudge", "-v", "--output", tmp_path / "r.html").stdout
    assert "\nTUNED  p95 -" in screen
    assert all(code in screen for code in snippets.values())
    assert "#include &lt;onnxruntime_cxx_api.h&gt;" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("runtime", [WEBGPU, PLUGIN], ids=["c++", "python"])
def test_the_code_for_graph_capture_follows_its_inputs(save, tmp_path, runtime):
    flags = ["--provider", "webgpu:enableGraphCapture=1", "--setting", "io_binding=device", "--dim", "rows=2"]
    result = judged("prebuild", save(perceptron()), *flags, "--out", tmp_path / "out", runtime=runtime, **SOFTWARE)
    snippets = result.report["prebuild"]["parts"][0]["snippets"]
    found = cpp_sums(snippets["cpp"], tmp_path) if runtime == WEBGPU else python_sums(snippets["python"], runtime)
    assert found == pytest.approx(expected_sums(perceptron()), rel=1e-4)


def options_of(provider):
    """As tune's table has them."""
    table = (ROOT / "src/catalog/provider_table.cpp").read_text()
    descriptor = table.partition(f'{{.id = "{provider}"')[2].partition("{.id =")[0]
    rows = re.findall(r'{\d, "(\w+)", "([\w ]+)"', descriptor)
    assert rows
    return [f"{key}={value}" for key, values in rows for value in values.split()]


def test_orts_own_parser_takes_every_cuda_option(save):
    model = save(perceptron())
    for option in [*options_of("cuda"), "gpu_mem_limit=1073741824"]:
        assert check(model, "--predict", "--provider", f"cuda:{option}", runtime=DEV / "pip-gpu").status == 0, option
    for option in ("prefer_nwhc=1", "arena_extend_strategy=kSame"):
        assert check(model, "--predict", "--provider", f"cuda:{option}", runtime=DEV / "pip-gpu").status == 2, option


@pytest.mark.parametrize("binding", ["device", "pinned"])
def test_binding_on_the_real_cuda_provider_over_a_fake_driver(machine, whole_venv, save, tmp_path, binding):
    """No kernel runs there, so the model only copies."""
    model = save(network("(float[2, 32] x) => (y)", "y = Reshape(x, layout)", layout=[4, 16]))
    flags = ["--provider", "cuda", "--setting", f"io_binding={binding}", "--runtime", whole_venv.folder, "--json"]
    result = machine.with_nvidia().run("prebuild", model, *flags, "--out", tmp_path / "out")
    (part,) = result.report["prebuild"]["parts"]
    assert (result.session["active"], part["outputs_are_checked"]) == (["cuda", "cpu"], True)
    assert result.session["outputs"]["result"] == "match"
    compile(part["snippets"]["python"], "pasted", "exec")
    (tmp_path / "cuda_runtime_api.h").write_text(
        "enum { cudaMemcpyDefault = 4 }; int cudaMemcpy(void*, const void*, unsigned long, int);"
        "int cudaStreamSynchronize(void*);"
    )
    command = [*COMPILER, "-fsyntax-only", "-I", tmp_path, "-xc++", "-"]
    subprocess.run(command, input=part["snippets"]["cpp"], text=True, check=True)


def test_flags_outrank_the_config(save, tmp_path):
    config = tmp_path / "whereran.toml"
    sections = [f'[[model]]\npath = "{name}"\nsettings = {{ threads = 2, cpu_arena = false }}\n' for name in "ab"]
    config.write_text(f'runtime = "{CPU}"\n' + "".join(sections))
    a, _, other = (save(perceptron(), name) for name in "abc")
    result = whereran("check", a, "--config", config, "--setting", "threads=1", "--provider", "cpu", "--json")
    assert (result.status, result.session["settings"]) == (0, {"threads": "1", "cpu_arena": "false"})
    assert "has several models" in whereran("check", "--config", config).refusal()
    assert "has no model" in whereran("bench", other, "--config", config).refusal()
    config.write_text(sections[0].replace("threads", "thraeds"))
    assert re.search(
        'whereran.toml.*3.*"thraeds"\n.*did you mean threads', whereran("gate", "--config", config).refusal()
    )


def test_lock_writes_settings_into_its_config(save, tmp_path):
    config = tmp_path / "whereran.toml"
    assert judged("lock", save(perceptron()), "--config", config, "--setting", "threads=1").status == 0
    assert tomllib.loads(config.read_text())["model"][0]["settings"] == {"threads": "1"}
    assert json.loads(whereran("gate", "--config", config, "--json").stdout)["sessions"][0]["settings"] == {
        "threads": "1"
    }


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--goal", "speed"], "is not one of p95, throughput, memory"),
        (["--budget", "soon"], "--budget"),
        (["--try", "thread=2"], "did you mean threads?"),
        (["--try", "cuda:a=1,b=2"], "is not one change"),
        (["--try", "ep.context_enable=1"], "write files"),
        (["--skip", "io_bindng"], "did you mean io_binding?"),
        (["--setting", "threads=-1"], "whole number"),
        (["--setting", "io_binding=gpu"], "none, device, pinned"),
        (["--setting", "threads=1", "--setting", "threads=2"], "two values"),
    ],
)
def test_bad_calls(save, flags, words):
    assert words in whereran("tune", save(perceptron()), "--runtime", CPU, *flags).refusal()
