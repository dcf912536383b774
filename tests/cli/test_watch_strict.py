"""--strict lets no model serve that it has not judged, and stops no service that is healthy."""

import ctypes
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from scripts.places import DEV
from tests.cli.networks import island, network, perceptron, sandwich
from tests.cli.watching import NATIVE, ON_SOFTWARE, OPENVINO, script, wait_until, watch, watching

STRICT = ("--strict", *ON_SOFTWARE)
WHEEL_1_27 = DEV / "wheel-webgpu-1.27"
ON_WEBGPU = 'providers=["WebGpuExecutionProvider"]'
SERVES = ("run=1", "say=serving", "leave")
only_as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")

STARTERS = {
    "env -i": "os.execvp('env', ['env', '-i', *[f'{k}={v}' for k, v in OWN.items()], *STEPS])",
    "a wrapper's LD_PRELOAD": "os.execv('/bin/sh', ['sh', '-c', 'LD_PRELOAD=libm.so.6 exec \"$@\"', 'sh', *STEPS])",
    "subprocess": "subprocess.run(STEPS, env=OWN)",
    "posix_spawn": "os.waitpid(os.posix_spawn(STEPS[0], STEPS, OWN), 0)",
    "a descriptor": "os.execve(os.open(STEPS[0], os.O_RDONLY), STEPS, OWN)",
    "system": "os.environ.clear(); os.environ.update(OWN); os.system(shlex.join(STEPS))",
    "execl": "os.environ.clear(); os.environ.update(OWN); LIBC.execl(WORDS[0], *WORDS, None)",
}
LAUNCHER = """
import ctypes, os, shlex, subprocess, sys
STEPS, LIBC = sys.argv[1:], ctypes.CDLL(None)
OWN = {"ORT_LIBRARY": os.environ["ORT_LIBRARY"], "ORT_DISABLE_TELEMETRY": "1"}
WORDS = [word.encode() for word in STEPS]
"""


@pytest.mark.parametrize("start", STARTERS.values(), ids=STARTERS)
def test_the_hook_outlasts_a_new_environment(save, start):
    result = watch(sys.executable, "-c", LAUNCHER + start, NATIVE, f"load={save(perceptron())}", *SERVES, flags=STRICT)
    assert (result.status, result.stdout, result.codes) == (1, "", ["provider-not-requested"])


def test_a_child_keeps_the_environment_that_it_was_given():
    result = watch("env", "-i", "A=b", "LD_PRELOAD=libm.so.6", "env")
    found = dict(line.split("=", 1) for line in result.stdout.splitlines())
    assert set(found) == {"A", "LD_PRELOAD", "WHERERAN_WATCH", "ASAN_OPTIONS"}
    assert (found["A"], found["LD_PRELOAD"].split("/")[-1]) == ("b", "libwhereran_hook.so:libm.so.6")


def test_a_process_that_has_lost_the_hook_is_found_while_it_runs(save):
    """As a launcher in Go does, this one starts its program with a bare system call."""
    start = """
def array(words):
    return (ctypes.c_char_p * (len(words) + 1))(*words)
LIBC.syscall(59, WORDS[0], array(WORDS), array([f"{k}={v}".encode() for k, v in OWN.items()]))
"""
    command = [sys.executable, "-c", LAUNCHER + start, NATIVE, f"load={save(perceptron())}", *["stage=idle"] * 4000]
    with watching(*command) as running:
        running.wait_for("application has loaded ONNX Runtime, and was started without", "err")
        assert running.process.poll() is None
    result = watch(*command, flags=STRICT)
    assert (result.status, result.codes, result.report["application"]["was_stopped"]) == (1, ["unobserved"], True)


def test_an_emptied_scratch_folder_is_made_again(save):
    body = """
        import shutil
        shutil.rmtree(os.path.dirname(os.environ["WHERERAN_WATCH"]))
        ort.InferenceSession(MODEL, webgpu()).run(None, X)
        print("serving")
    """
    result = watch(*script(save(island()), body), flags=STRICT)
    assert (result.status, result.stdout, result.codes) == (1, "", ["software-adapter", "cpu-nodes"])


def test_an_application_with_no_descriptor_left_is_still_judged(save):
    body = """
        import resource
        session = ort.InferenceSession(MODEL, webgpu())
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        model, held = open(MODEL, "rb").read(), []
        try:
            while True:
                held.append(os.dup(1))
        except OSError:
            session.run(None, X)
            print("healthy", flush=True)
            ort.InferenceSession(model).run(None, X)
            print("on the CPU")
    """
    result = watch(*script(save(perceptron()), body), flags=STRICT)
    assert (result.status, result.stdout, "provider-not-requested" in result.codes) == (1, "healthy\n", True)
    assert "unobserved" not in result.codes


@pytest.mark.parametrize(("model", "status", "said"), [(perceptron(), 0, ["serving"]), (island(), 1, [])])
def test_a_watcher_with_no_descriptor_left_makes_the_application_wait(save, model, status, said):
    steps = [NATIVE, "provider=WebGPU", f"load={save(model)}", *SERVES]
    launcher = ["sh", "-c", 'echo ready; read go; exec "$@"', "sh"]
    with watching(*launcher, *steps, flags=STRICT, options={"stdin": subprocess.PIPE}) as running:
        running.wait_for("ready")
        pid = running.process.pid
        wait_until(lambda: len(list(Path(f"/proc/{pid}/task").iterdir())) >= 4)
        plenty = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (len(list(Path(f"/proc/{pid}/fd").iterdir())) + 2, plenty[1]))
        running.process.stdin.close()
        with pytest.raises(subprocess.TimeoutExpired):
            running.process.wait(3)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, plenty)
        result = running.result()
    assert (result.status, result.stdout.split()[1:2], result.session["placement"] != "unknown") == (status, said, True)


@pytest.fixture
def open_folder():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@only_as_root
@pytest.mark.parametrize(
    ("model", "placement", "said"),
    [(perceptron(), "full", "serving\n"), (network("(float[1, 32] x) => (y)", "y = Hardmax(x)"), "none", "")],
)
def test_a_service_of_another_user_is_judged_as_that_user(save, open_folder, model, placement, said):
    body = f"""
        os.setgid(65534), os.setuid(65534)
        ort.InferenceSession(sys.argv[2], {ON_WEBGPU}).run(None, X)
        print("serving")
    """
    path = save(model)
    command = [*script(path, body), shutil.copy(path, open_folder)]
    result = watch(*command, flags=STRICT, wheels=WHEEL_1_27, WHERERAN_TMPDIR=open_folder)
    assert (result.status, result.session["placement"], result.stdout) == (0 if said else 1, placement, said)
    assert list(open_folder.iterdir()) == [open_folder / path.name]


@only_as_root
def test_another_users_gpu_is_proved_where_root_may_not_trace_it(save, open_folder, two_adapters):
    """As in a container, which lacks CAP_SYS_PTRACE."""
    body = f"""
        model = open(MODEL, "rb").read()
        warm = ort.InferenceSession(model, {ON_WEBGPU})
        os.setgid(65534), os.setuid(65534)
        ort.InferenceSession(model, {ON_WEBGPU}).run(None, X)
    """
    drop_from_bounding_set, trace = 24, 19
    options = {"preexec_fn": lambda: ctypes.CDLL(None).prctl(drop_from_bounding_set, trace, 0, 0, 0)}
    more = two_adapters | {"wheels": WHEEL_1_27, "WHERERAN_TMPDIR": open_folder}
    result = watch(*script(save(perceptron()), body), flags=["--strict"], options=options, **more)
    assert (result.status, result.sessions[1]["verdict"]) == (0, "accelerated")


@only_as_root
def test_another_user_cannot_have_a_private_file_opened(save, open_folder):
    """The hook's message names a model that only root can read."""
    private = save(island())
    body = f"""
        options = webgpu()
        model = open(MODEL, "rb").read()
        os.setuid(65534)
        session = ort.InferenceSession.__new__(ort.InferenceSession)
        create = ort.capi.onnxruntime_inference_collection.C.InferenceSession
        ort.capi.onnxruntime_inference_collection.C.InferenceSession = lambda o, *_: create(o, model, False, False)
        session.__init__("{private}", options)
    """
    result = watch(*script(private, body), WHERERAN_TMPDIR=open_folder)
    assert "could not be read again" in result.finding("analysis-incomplete")


@only_as_root
def test_a_session_that_cannot_be_sent_does_not_serve(save):
    body = """
        model = open(MODEL, "rb").read()
        os.setuid(65534)
        ort.InferenceSession(model).run(None, X)
        print("serving")
    """
    result = watch(*script(save(perceptron()), body), flags=STRICT)
    assert (result.status, result.stdout, "set WHERERAN_TMPDIR" in result.stderr) == (1, "", True)


@pytest.mark.parametrize(("op", "placement", "said"), [("Softmax", "full", "serving\n"), ("Hardmax", "partial", "")])
def test_a_late_model_that_orts_record_leaves_unknown_is_judged_first(save, op, placement, said):
    body = f"""
        first = ort.InferenceSession(MODEL, {ON_WEBGPU})
        first.run(None, X)
        late = ort.InferenceSession(sys.argv[2], {ON_WEBGPU})
        print("serving", flush=True)
        os._exit(0)
    """
    late = save(sandwich(f"b = {op}(a)", element="float16"))
    result = watch(*script(save(perceptron()), body), late, flags=STRICT, wheels=WHEEL_1_27)
    assert (result.status, result.sessions[1]["placement"], result.stdout) == (0 if said else 1, placement, said)


@pytest.mark.parametrize(
    ("model", "placement", "said"), [(perceptron(), "full", "serving\n"), (island(), "partial", "")]
)
def test_a_late_model_of_which_ort_keeps_no_record_is_judged_first(save, tmp_path, model, placement, said):
    body = f"""
        first = ort.InferenceSession(MODEL, {ON_WEBGPU})
        first.run(None, X)
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.optimized_model_filepath = "{tmp_path}/late.ort"
        ort.InferenceSession(sys.argv[2], options, CPU)
        late = ort.InferenceSession("{tmp_path}/late.ort", {ON_WEBGPU})
        print("serving", flush=True)
        os._exit(0)
    """
    result = watch(*script(save(perceptron()), body), save(model), flags=STRICT, wheels=WHEEL_1_27)
    assert (result.status, result.sessions[2]["placement"], result.stdout) == (0 if said else 1, placement, said)


def test_a_compiling_provider_with_no_record_is_asked_again(save):
    body = 'ort.InferenceSession(MODEL, providers=[("OpenVINOExecutionProvider", {"device_type": "CPU"})])'
    for model, judgement in [(perceptron(), ("emulated", "full", 0)), (island(), ("fallback", "none", 1))]:
        assert watch(*script(save(model), body), flags=STRICT, wheels=DEV / "wheel-1.22").judgement == judgement


def test_a_placement_that_stays_unknown_does_not_serve(save):
    body = """
        core = ort.capi.onnxruntime_inference_collection.C
        session = core.InferenceSession(webgpu(), MODEL, True, False)
        os.remove(MODEL)
        session.initialize_session([], [], set())
        print("serving")
    """
    result = watch(*script(save(island()), body), flags=STRICT)
    assert (result.status, result.stdout, "placement-unknown" in result.codes) == (1, "", True)
    assert "ran on" not in result.session["summary"]
    result = watch(*script(save(island()), body), flags=[*STRICT, "--allow", "placement-unknown"])
    assert (result.status, result.stdout) == (0, "serving\n")


def test_an_application_that_names_only_the_cpu(save):
    command = script(save(perceptron()), "ort.InferenceSession(MODEL, providers=CPU).run(None, X)")
    result = watch(*command, flags=["--strict"], wheels=OPENVINO)
    assert (result.status, "this ONNX Runtime has openvino" in result.finding("provider-not-requested")) == (1, True)
    result = watch(*command, flags=["--strict"], PYTHONPATH=None)
    assert (result.status, "ships no GPU provider" in result.finding("no-accelerator")) == (1, True)
    assert watch(*command, flags=["--strict", "--allow", "no-accelerator"], PYTHONPATH=None).status == 0


@pytest.mark.full
def test_rapidocr_that_is_told_to_use_cuda_on_the_cpu_wheel():
    code = """import numpy, rapidocr
rapidocr.RapidOCR(params={"EngineConfig.onnxruntime.use_cuda": True})(numpy.zeros((64, 64, 3), numpy.uint8))"""
    result = watch(DEV / "rapidocr/bin/python", "-c", code, flags=["--strict"], PYTHONPATH=None)
    assert (result.judgement, result.codes) == (("cpu", "none", 1), ["no-accelerator"])


def test_a_request_that_is_too_large_stops_nothing(save):
    model = network("(float[1, 3, h, w] x) => (y)", "a = Conv<pads = [1, 1, 1, 1]>(x, k) y = Relu(a)", k=(64, 3, 3, 3))
    body = f"""
        session = ort.InferenceSession(MODEL, {ON_WEBGPU})
        for size in (1024, 8, 1024, 8, 1024):
            try:
                session.run(None, {{"x": np.ones((1, 3, size, size), np.float32)}})
                print("served")
            except Exception:
                print("refused")
            time.sleep(1.1)
    """
    result = watch(*script(save(model), body), flags=STRICT, wheels=WHEEL_1_27)
    assert (result.status, result.stdout.split()) == (0, ["refused", "served"] * 2 + ["refused"])
    assert "3 of 5 runs failed on webgpu" in result.stderr


def test_a_list_for_every_vendor(save):
    body = """
        import whereran
        names = [f"{name}ExecutionProvider" for name in ("CUDA", "MIGraphX", "OpenVINO", "WebGpu", "CPU")]
        session = ort.InferenceSession(MODEL, providers=names)
        session.run(None, X)
        print(whereran.require(session, providers=names, allow=["software-adapter"]))
    """
    result = watch(*script(save(perceptron()), body), flags=STRICT, wheels=WHEEL_1_27)
    assert (result.judgement, result.stdout.split(":")[0]) == (("emulated", "full", 0), "emulated")
    assert "uninstall" not in result.stdout + result.stderr


def test_a_worker_that_is_ended_as_it_imports_the_runtime(save, tmp_path):
    (tmp_path / "worker.py").write_text("""
import os, sys
class Ends:
    def find_spec(self, name, *_):
        if name.endswith("inference_collection"):
            os.kill(os.getpid(), 15)
sys.meta_path.insert(0, Ends())
import onnxruntime
""")
    body = f"""
        import subprocess
        assert subprocess.run([sys.executable, "{tmp_path}/worker.py"]).returncode == -15
        ort.InferenceSession(MODEL, webgpu()).run(None, X)
    """
    result = watch(*script(save(perceptron()), body), flags=STRICT)
    assert (result.status, result.codes) == (0, ["software-adapter"])


def test_a_pool_that_closes_while_its_workers_start(save):
    body = """
        import multiprocessing

        def work():
            ort.InferenceSession(MODEL, webgpu()).run(None, X)

        if __name__ == "__main__":
            work()
            for pause in (0.05, 0.1, 0.15, 0.2, 0.3):
                with multiprocessing.get_context("spawn").Pool(3):
                    time.sleep(pause)
    """
    result = watch(*script(save(perceptron()), body), flags=STRICT)
    assert (result.status, result.codes) == (0, ["software-adapter"])


def test_a_python_that_the_hook_cannot_start_in_does_not_serve(save):
    code = "import sys, numpy; sys.modules['ctypes'] = None; import onnxruntime; print('serving')"
    result = watch(sys.executable, "-c", code, flags=STRICT)
    assert (result.status, result.stdout, "ctypes" in result.finding("unobserved")) == (1, "", True)


def test_models_from_bytes_do_not_pile_up(save):
    body = """
        from pathlib import Path
        for version in range(12):
            session = ort.InferenceSession(open(MODEL, "rb").read() + b"\\x32\\x01" + bytes([65 + version]), webgpu())
            session.run(None, X)
        print(len(list(Path(os.environ["WHERERAN_WATCH"]).parent.glob("private/model-*"))))
    """
    result = watch(*script(save(island()), body), flags=[*STRICT, "--max-cpu-nodes", "1"])
    assert (result.status, len(result.sessions), int(result.stdout) <= 4) == (0, 12, True)


@pytest.mark.full
def test_a_service_that_reloads_for_ever_is_still_judged(save):
    body = """
        for version in range(1100):
            options = ort.SessionOptions()
            options.add_free_dimension_override_by_name("rows", version + 1)
            ort.InferenceSession(MODEL, options, CPU)
        print("reloaded", flush=True)
        ort.InferenceSession(sys.argv[2], webgpu())
        print("serving")
    """
    result = watch(*script(save(perceptron()), body), save(island()), flags=STRICT)
    assert (result.status, result.stdout, "cpu-nodes" in result.codes) == (1, "reloaded\n", True)
    assert "unobserved" not in result.codes
