"""prebuild, and what check, gate and watch make of its folder. OpenVINO really compiles, for its CPU device."""

import re
import shutil
import signal
import stat
import subprocess
import tomllib

import numpy as np
import onnx
import pytest

from scripts.places import DEV, WHERERAN
from tests.cli.harness import CUSTOM_OPS, WEBGPU, environment, judged, whereran
from tests.cli.machines import imports_of, make_library
from tests.cli.networks import custom, perceptron, sandwich
from tests.cli.pasting import cpp_sums, expected_sums, python_sums
from tests.cli.test_tune import options_of
from tests.cli.watching import ON_SOFTWARE, OPENVINO, script, wait_until, watch

WHOLE = DEV / "openvino-whole"
CUDA = DEV / "pip-gpu/onnxruntime/capi/libonnxruntime_providers_cuda.so"
ON_OPENVINO = "openvino:device_type=CPU,precision=FP32"
WAYS = {
    "ep-context": (WHOLE, ON_OPENVINO),
    "cache": (WHOLE, ON_OPENVINO),
    "optimised": (WEBGPU, "webgpu"),
    "portable": (WEBGPU, "webgpu"),
}


def contents(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


class Site:
    def __init__(self, folder, save):
        self.folder, self.out, self.model = folder, folder / "built here", save(perceptron(), "m.onnx")

    def build(self, kind, *flags, runtime=None):
        self.runtime, provider = WAYS[kind]
        flags = ["--provider", provider, "--kind", kind, "--out", self.out, *flags]
        return judged("prebuild", self.model, *flags, runtime=runtime or self.runtime)

    def verify(self, *flags, runtime=None):
        before = contents(self.out)
        result = judged("prebuild", "--verify", self.out, *flags, runtime=runtime or self.runtime)
        assert contents(self.out) == before
        return result

    def retrain(self):
        """Only the weights change."""
        model = onnx.load(self.model)
        model.graph.initializer[0].raw_data = np.ones((32, 32), np.float32).tobytes()
        onnx.save(model, self.model)

    def gate(self, section, *allowed):
        config, started = self.folder / "whereran.toml", self.folder / "started"
        config.write_text(f'runtime = "{self.runtime}"\nallow = {["software-adapter", *allowed]}\n{section}')
        started.unlink(missing_ok=True)
        result = whereran("gate", "--config", config, "--", "touch", started)
        assert started.exists() == (result.status == 0)
        return result


@pytest.fixture
def site(tmp_path, save):
    return Site(tmp_path, save)


def changes(result):
    return {fact["label"]: fact["text"] for fact in result.session["engine"]["changes"]}


@pytest.mark.parametrize("kind", WAYS)
def test_each_kind_is_built_used_and_goes_stale_with_the_weights(site, kind):
    result = site.build(kind, "--dim", "rows=2", "--max-dim", "rows=8")
    (part,) = result.report["prebuild"]["parts"]
    assert (result.status, part["kind"], part["outputs_are_checked"]) == (0, kind, True)
    assert part["before"]["total_ms"] > 0
    assert part["after"]["total_ms"] > 0
    assert (result.session["placement"], result.session["outputs"]["result"]) == ("full", "match")
    assert "/whereran-" not in result.stdout
    assert sorted(path.name for path in site.folder.iterdir()) == ["built here", "m.onnx"]
    manifest = tomllib.loads((site.out / "whereran.manifest").read_text())
    assert (manifest["source"], manifest["kind"]) == ("../m.onnx", kind)
    assert manifest["shape"] == [{"input": "x", "min": [2, 32], "opt": [2, 32], "max": [8, 32]}]

    verified = site.verify()
    engine = verified.session["engine"]
    assert (verified.status, engine["is_current"], engine["was_rebuilt"]) == (0, True, False)
    assert site.gate(part["snippets"]["toml"]).status == 0
    site.retrain()
    stale = site.verify()
    assert (stale.status, list(changes(stale))) == (1, ["model"])
    assert "error[engine-stale]" in site.gate(part["snippets"]["toml"]).stderr
    assert (site.build(kind).status, site.verify().status) == (0, 0)


@pytest.mark.parametrize("kind", ["ep-context", "cache"])
def test_the_code_that_it_prints_compiles_nothing(site, kind):
    snippets = site.build(kind, "--dim", "rows=2").report["prebuild"]["parts"][0]["snippets"]
    before, wanted = contents(site.out), pytest.approx(expected_sums(perceptron()), rel=1e-3)
    assert python_sums(snippets["python"], WHOLE) == wanted
    assert cpp_sums(snippets["cpp"], site.folder, next(WHOLE.glob("*/capi/libonnxruntime.so.1*"))) == wanted
    assert contents(site.out) == before


def test_the_wheel_alone_never_hits_its_cache_and_that_is_said(site):
    result = judged("prebuild", site.model, "--provider", ON_OPENVINO, "--out", site.out, runtime=OPENVINO)
    assert (result.status, result.report["prebuild"]["is_installed"], site.out.exists()) == (1, False, False)
    assert re.search(
        "(?s)a fresh process compiles it again.*libopenvino_ir_frontend", result.finding("prebuild-failed")
    )
    site.build("cache")
    result = site.verify(runtime=OPENVINO)
    assert (result.status, result.session["engine"]["was_rebuilt"]) == (1, True)
    assert ".blob" in result.finding("engine-rebuilt")


def test_each_field_that_changed_is_named(site):
    site.build("optimised", "--dim", "rows=2", "--setting", "fixed_dims=true")
    assert changes(site.verify(runtime=DEV / "webgpu-1.30")) == {"ONNX Runtime": "1.31.1 -> 1.30.0"}
    fixed = ("--setting", "fixed_dims=true")
    assert changes(site.verify("--provider", "cpu", *fixed)) == {"providers": "webgpu -> cpu"}
    assert changes(site.verify("--provider", "webgpu")) == {"fixed_dims": "true -> none"}
    approximate = "optimization.enable_gelu_approximation"
    assert changes(site.verify("--session-config", f"{approximate}=1")) == {approximate: "none -> 1"}
    assert changes(site.verify("--provider", "webgpu:preferredLayout=NCHW", *fixed)) == {
        "webgpu:preferredLayout": "none -> NCHW"
    }
    assert changes(site.verify("--provider", "webgpu:validationMode=basic", *fixed)) == {}
    assert changes(site.verify("--dim", "rows=3")) == {"shape of x": "2x32 -> 3x32"}
    with (site.out / "model.weights").open("r+b") as weights:
        weights.write(b"rot")
    assert changes(site.verify()) == {"files": "model.weights: changed or gone"}


def test_a_built_model_is_known_by_the_manifest_beside_it(site):
    site.build("ep-context")
    section = f'[[model]]\npath = "{site.out}/model.onnx"\nproviders = ["{ON_OPENVINO}"]\n'
    assert site.gate(section).status == 0
    site.retrain()
    assert "error[engine-stale]" in site.gate(section).stderr
    site.model.unlink()
    # The CPU cannot run a compiled model, so without its source there is no reference either.
    result = judged("check", site.out / "model.onnx", "--allow", "outputs-unchecked", runtime=WHOLE)
    assert (result.status, result.session["engine"]["is_current"], result.session["placement"]) == (0, None, "full")
    assert "which is not there" in site.verify().refusal()
    refused = site.gate(section, "outputs-unchecked")
    assert (refused.status, "[engine-unverified]" in refused.stderr) == (3, True)
    assert site.gate(section, "outputs-unchecked", "engine-unverified").status == 0
    result = judged("prebuild", site.out / "model.onnx", "--verify", "--out", site.out, runtime=WHOLE)
    assert (result.status, "engine-unverified" in result.codes) == (3, True)


def test_a_rebuild_from_the_config_keeps_the_range(site):
    result = site.build("optimised", "--dim", "rows=2", "--min-dim", "rows=1", "--max-dim", "rows=4")
    assert site.gate(result.report["prebuild"]["parts"][0]["snippets"]["toml"]).status == 0
    config = ("--config", site.folder / "whereran.toml", "--json")
    (part,) = whereran("prebuild", *config).report["prebuild"]["parts"]
    assert part["shapes"] == [{"input": "x", "min": [1, 32], "opt": [2, 32], "max": [4, 32]}]
    assert part["snippets"]["toml"].startswith("# Set these keys")
    assert whereran("prebuild", "--verify", site.out, *config).status == 0


def test_one_dimension_leaves_the_others_as_they_were_built(site, save):
    site.model = save(sandwich("b = Exp(a)", "n, m"))
    site.build("optimised", "--dim", "n=2", "--dim", "m=5")
    assert site.verify("--dim", "n=3").session["inputs"][0]["dims"] == [3, 5]


def test_tune_writes_nothing_of_its_own_into_a_cache(site):
    site.build("cache", "--dim", "rows=2")
    before, provider = contents(site.out), f"{ON_OPENVINO},cache_dir={site.folder / 'own'}"
    shutil.copytree(site.out, site.folder / "own", ignore=shutil.ignore_patterns("*.manifest"))
    flags = ["--provider", provider, "--dim", "rows=2", "--skip", "all", "--try", "fixed_dims=true", "--budget", 1]
    assert judged("tune", site.model, *flags, runtime=WHOLE).report["tuning"]["trials"][0]["duel"]
    assert len(contents(site.folder / "own")) == len(before) - 1


def test_it_moves_with_its_model(site, tmp_path_factory):
    site.build("cache")
    moved = shutil.copytree(site.folder, tmp_path_factory.mktemp("elsewhere") / "app")
    site.model.unlink()
    assert judged("prebuild", "--verify", moved / site.out.name, runtime=WHOLE).status == 0


def application(site, path, options, rest=""):
    body = f"""
        session = ort.InferenceSession({str(path)!r}, providers=[("OpenVINOExecutionProvider", {options!r})])
        session.run(None, X)
        print("serving")
        {rest}
    """
    return script(site.model, body)


def test_watch_stops_an_application_whose_engine_is_stale(site):
    site.build("ep-context")
    command = application(site, site.out / "model.onnx", {"device_type": "CPU", "precision": "FP32"})
    result = watch(*command, flags=["--strict", *ON_SOFTWARE], wheels=WHOLE)
    assert (result.status, result.stdout, result.session["engine"]["is_current"]) == (0, "serving\n", True)
    site.retrain()
    result = watch(*command, flags=["--strict", *ON_SOFTWARE], wheels=WHOLE)
    assert (result.status, result.stdout, list(changes(result))) == (1, "", ["model"])


def test_watch_sees_a_prebuilt_cache_missed(site):
    site.build("cache")
    command = application(site, site.model, {"device_type": "CPU", "precision": "FP32", "cache_dir": str(site.out)})
    assert watch(*command, flags=ON_SOFTWARE, wheels=WHOLE).codes == ["software-adapter"]
    result = watch(*command, flags=["--strict", *ON_SOFTWARE], wheels=OPENVINO)
    assert (result.status, result.stdout, result.codes[0]) == (1, "", "engine-rebuilt")


def test_watch_tells_a_build_at_start_up_from_one_while_serving(site):
    options = {"device_type": "CPU", "cache_dir": str(site.folder / "cache")}
    # OpenVINO's CPU device compiles once for all shapes, so the application writes what TensorRT would.
    larger = 'time.sleep(0.1); session.run(None, {"x": np.ones((9, 32), np.float32)})'
    larger += f'; open("{site.folder}/cache/larger.engine", "w").close()'
    for rest, severity in (("", "note"), ("", None), (larger, "warning")):
        result = watch(*application(site, site.model, options, rest), flags=["--strict", *ON_SOFTWARE], wheels=WHOLE)
        found = [finding["severity"] for finding in result.report["findings"] if finding["code"] == "engine-rebuilt"]
        assert (result.status, found) == (0, [severity] if severity else [])
    assert "1x32 to 9x32" in result.finding("engine-rebuilt")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_build_leaves_the_earlier_one_whole(site, save, tmp_path_factory, ending):
    site.build("optimised")
    before, slow = contents(site.out), save(custom("Dawdle"))
    command = [WHERERAN, "prebuild", slow, "--provider", "cpu", "--custom-ops", CUSTOM_OPS, "--out", site.out]
    env = environment(WHERERAN_RUNTIME=WEBGPU, WHERERAN_TMPDIR=tmp_path_factory.mktemp("scratch"))
    with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: list(site.folder.glob("whereran-*/built")))
        process.send_signal(ending)
    assert (process.returncode, contents(site.out)) == (-ending, before)
    assert ending == signal.SIGKILL or not list(site.folder.glob("whereran-*"))


def test_a_folder_of_models_is_built_whole_or_not_at_all(site, save):
    (site.folder / "models").mkdir()
    for name, model in (("a", perceptron()), ("b", sandwich("b = Exp(a)"))):
        save(model, f"models/{name}.onnx")
    site.model, site.runtime = site.folder / "models", WEBGPU
    result = site.build("optimised", "--dim", "rows=3")
    assert (result.status, [part["name"] for part in result.report["prebuild"]["parts"]]) == (0, ["a", "b"])
    assert [session["engine"]["is_current"] for session in site.verify().report["sessions"]] == [True, True]
    assert site.gate('[[model]]\npath = "models"\nprebuilt = "built here"').status == 0
    before = contents(site.out)
    save(custom("Crash"), "models/c.onnx")
    result = site.build("optimised", "--custom-ops", CUSTOM_OPS)
    assert (result.status, contents(site.out)) == (1, before)
    assert "SIGSEGV" in result.finding("prebuild-failed")
    assert f"nothing is prebuilt in {site.out}/c" in site.verify().refusal()


@pytest.mark.full
def test_a_diffusion_pipeline_is_compiled_by_openvino(tmp_path):
    flags = ["--provider", ON_OPENVINO, "--dim", "height=64", "--dim", "width=64", "--out", tmp_path / "out"]
    result = judged("prebuild", DEV / "pipelines/sd1", *flags, runtime=WHOLE)
    # OpenVINO does not take its own EPContext model of this UNet back.
    kinds = [part["kind"] for part in result.report["prebuild"]["parts"]]
    assert kinds == ["ep-context", "cache", "ep-context", "ep-context"]
    assert judged("prebuild", "--verify", tmp_path / "out", runtime=WHOLE).status == 0


def test_nothing_of_the_users_is_replaced(site):
    site.build("optimised")
    (site.out / "mine.engine").write_text("mine")
    assert "holds mine.engine, which prebuild did not write" in site.build("optimised").refusal()
    site.out = site.folder
    assert "holds the model" in site.build("optimised").refusal()
    site.out = site.model
    assert "not a folder" in site.build("optimised").refusal()


def test_a_model_of_the_users_under_the_builds_name_is_not_replaced(site):
    site.build("optimised")
    shutil.copy(site.model, site.out / "model.onnx")
    before = contents(site.out)
    assert "holds model.onnx, which prebuild did not write" in site.build("optimised").refusal()
    assert contents(site.out) == before


def test_an_engine_of_the_users_in_a_cache_is_not_replaced(site):
    site.build("cache")
    (site.out / "17338455390163271404.blob").write_text("the provider's")
    assert site.build("cache").status == 0
    (site.out / "mine.engine").write_text("mine")
    assert "holds mine.engine" in site.build("cache").refusal()


def test_a_build_is_as_private_as_its_model_and_as_the_build_before(site):
    def modes():
        return stat.S_IMODE(site.out.stat().st_mode), {stat.S_IMODE(file.stat().st_mode) for file in site.out.iterdir()}

    site.out.mkdir(mode=0o700)
    site.model.chmod(0o600)
    assert (site.build("optimised").status, modes()) == (0, (0o700, {0o600}))
    site.model.chmod(0o644)
    assert (site.build("optimised").status, modes()) == (0, (0o700, {0o600}))
    shutil.rmtree(site.out)
    (site.folder / "usual").touch()
    usual = stat.S_IMODE((site.folder / "usual").stat().st_mode) & 0o644
    assert (site.build("optimised").status, modes()[1]) == (0, {usual})


def test_a_build_whose_outputs_cannot_be_checked_is_no_pass(site, save):
    site.model = save(sandwich("b = RandomUniformLike(a)"))
    result = judged("prebuild", site.model, "--provider", "cpu", "--out", site.out)
    assert (result.status, result.codes, result.report["prebuild"]["is_installed"]) == (3, ["outputs-unchecked"], True)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--provider", "webgpu"], "needs --out"),
        (["--out", "o"], "needs a model and --provider"),
        (["--out", "o", "--provider", "webgpu", "--kind", "cache"], "choose from optimised, portable"),
        (["--out", "o", "--provider", "tensorrt:trt_engine_cache_path=x"], "sets trt_engine_cache_path itself"),
        (["--out", "o", "--provider", "webgpu", "--min-dim", "rows=4"], "are not in the order minimum, usual, maximum"),
        (["--out", "o", "--provider", "webgpu", "--max-dim", "rows"], "--max-dim"),
        (["--out", "o", "--verify"], "nothing is prebuilt in o"),
    ],
)
def test_bad_calls(site, flags, words):
    assert words in whereran("prebuild", site.model, "--runtime", WEBGPU, *flags, cwd=site.folder).refusal()
    assert [path.name for path in site.folder.iterdir()] == ["m.onnx"]


def test_a_manifest_that_is_cut_short_or_newer_is_refused(site):
    site.build("optimised")
    manifest = site.out / "whereran.manifest"
    text = manifest.read_text()
    manifest.write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert site.verify().status == 0
    manifest.write_text(text.partition("[end]")[0])
    assert "is not whole" in site.verify().refusal()
    manifest.write_text(text.replace("format = 1", "format = 2"))
    assert "its format is 2" in site.verify().refusal()


def test_orts_own_parser_takes_every_tensorrt_option(machine, whole_venv, site):
    """TensorRT's libraries are empty, so the provider gets no further than its options."""
    imports = imports_of(DEV / "pip-gpu/onnxruntime/capi/libonnxruntime_providers_tensorrt.so")
    folder = whole_venv.packages / "nvidia/cu13/lib"
    for version, names in imports.items():
        if version.startswith(("libcu", "libnv")):
            make_library(folder / version, functions={*names, *imports_of(CUDA).get(version, [])})
    own = [name for name in imports[""] if re.search("Infer|Onnx|[pP]lugin|Builder", name)]
    for name in ("libnvinfer.so.10", "libnvonnxparser.so.10"):
        make_library(folder / name, functions=own)
    machine.with_nvidia()

    def build(options):
        flags = ["--provider", f"tensorrt:{options}", "--runtime", whole_venv.folder, "--out", site.out, "--json"]
        return machine.run("prebuild", site.model, "--max-dim", "rows=8", *flags)

    assert "trt_fp61_enable" in build("trt_fp61_enable=1").refusal()
    result = build(",".join(option for option in options_of("tensorrt") if option.endswith("=1")))
    assert re.search("as it is built, it crashes", result.finding("prebuild-failed"))


def test_a_folder_to_verify_that_is_not_there(tmp_path):
    assert "gone does not exist" in whereran("prebuild", "--verify", tmp_path / "gone").refusal()
