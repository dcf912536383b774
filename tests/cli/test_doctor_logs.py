"""`doctor --log`. The lines are as ORT and its libraries print them."""

import gzip
import json
import subprocess

import pytest

from scripts.places import BIN, DEV, WEBGPU_LIBRARY, WHERERAN
from tests.cli.harness import Result, environment, whereran
from tests.cli.networks import perceptron, sandwich

FAIL = "[ONNXRuntimeError] : 1 : FAIL : "
NO_CUBLAS = (
    f"{FAIL}Failed to load library libonnxruntime_providers_cuda.so with error: "
    "libcublasLt.so.12: cannot open shared object file: No such file or directory"
)
INSUFFICIENT = "CUDA failure 35: CUDA driver version is insufficient for CUDA runtime version ; GPU=0 ; hostname=rig42"
SWITCHED = "Falling back to ['CPUExecutionProvider'] and retrying."
WINDOWS_DLL = r"C:\Users\Ana Lopez\env\Lib\site-packages\onnxruntime\capi\onnxruntime_providers_cuda.dll"

MESSAGES = [
    (
        "provider-not-built",
        "Specified provider 'CUDAExecutionProvider' is not in available provider names.",
        "uninstall",
    ),
    ("provider-not-built", "CUDA execution provider is not enabled in this build.", "onnxruntime-gpu"),
    ("provider-not-requested", "you are required to explicitly set the providers parameter when", "providers=["),
    ("provider-load-failed", "Failed to create CUDAExecutionProvider. Require cuDNN 9.* and CUDA 12.*.", "doctor"),
    ("provider-switched", SWITCHED, "enable_fallback=0"),
    ("library-missing", NO_CUBLAS, '"onnxruntime-gpu[cuda,cudnn]"'),
    ("library-missing", "Error loading onnxruntime_providers_cuda.dll: cudart64_13.dll is missing", "preload_dlls"),
    (
        "library-missing",
        f'Error loading "{WINDOWS_DLL}" which depends on "cudnn64_9.dll" which is missing.',
        "64_9.dll was",
    ),
    ("library-missing", f'{FAIL}LoadLibrary failed with error 126 "" when trying to load "{WINDOWS_DLL}"', "on PATH"),
    ("library-missing", "Could not load library libcudnn_ops_infer.so.8", "libcudnn_ops_infer.so.8 was not found"),
    (
        "library-missing",
        "Unable to load any of {libcudnn_ops.so.9.1.0, libcudnn_ops.so.9}",
        "libcudnn_ops.so.9.1.0 was",
    ),
    (
        "library-version-mismatch",
        "libstdc++.so.6: version `GLIBCXX_3.4.30' not found (required by onnxruntime.so)",
        "old",
    ),
    ("library-missing", NO_CUBLAS.replace(".so.12", ".so.11"), '"nvidia-cublas-cu11==11.*"'),
    (
        "library-missing",
        "ImportError: libcudart.so.13: cannot open shared object file",
        "libcudart.so.13 was not found",
    ),
    ("library-missing", "ImportError: DLL load failed while importing onnxruntime_pybind11_state", "Visual C++"),
    ("library-missing", "Invalid handle. Cannot load symbol cublasLtCreate", "the cuBLAS that cuDNN is built for"),
    (
        "unknown-error",
        "2026-01-05 [E:onnxruntime:, cuda_call.cc:123 CudaCall] CUDA failure 227: loader too old",
        "CUDA failure 227: loader too old",
    ),
    ("cudnn-mixed", "CUDNN failure 1002: CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH", "one cuDNN"),
    ("driver-too-old", INSUFFICIENT, "if `nvidia-smi` works there"),
    ("driver-missing", NO_CUBLAS.replace("libcublasLt.so.12", "libcuda.so.1"), "NVIDIA_DRIVER_CAPABILITIES"),
    ("driver-stub", "CUDA failure 34: CUDA driver is a stub library", "stubs"),
    ("driver-mismatch", "CUDA failure 804: forward compatibility was attempted on non supported HW", "compat"),
    ("driver-mismatch", "Failed to initialize NVML: Driver/library version mismatch", "reboot"),
    ("container-lost-gpu", "Failed to initialize NVML: Unknown Error", "daemon-reload"),
    ("devices-hidden", "CUDA failure 100: no CUDA-capable device is detected", "CUDA_VISIBLE_DEVICES"),
    ("device-permission", "rocBLAS error: Could not initialize Tensile host: No devices found", "--device /dev/kfd"),
    ("forked-after-init", "CUDA failure 3: initialization error", "after the fork"),
    ("gpu-arch-unsupported", "no kernel image is available for execution on the device", "newer build"),
    ("out-of-memory", "Failed to allocate memory for requested buffer of size 8589934592", "smaller"),
    ("model-too-new", "Unsupported model IR version: 11, max supported IR version: 10", "upgrade"),
    ("cpu-nodes", "CUDA kernel not found in registries for Op type: Resize node name: up", "nodes of Resize"),
    ("conv-slow-path", "OP Conv(stem) running in Fallback mode. May be extremely slow.", "cudnn_conv_algo_search"),
    ("cpu-quota", "pthread_setaffinity_np failed for thread: 51, index: 3, mask: {4, }", "intra_op_num_threads"),
]


def explain(log, *flags):
    data = log if isinstance(log, bytes) else log.encode()
    command = [WHERERAN, "doctor", "--log", "-", *(flags or ["--json"])]
    done = subprocess.run(command, input=data, env=environment(), capture_output=True, check=False)
    return Result(done.returncode, done.stdout.decode(), done.stderr.decode())


@pytest.mark.parametrize(("code", "line", "advice"), MESSAGES)
def test_each_message(code, line, advice):
    result = explain(f"starting\n{line}\nstopped")
    assert result.codes == [code]
    assert advice in result.finding(code)
    assert result.report["findings"][0]["evidence"][0]["label"] == "line 2"
    assert result.status == {"cpu-nodes": 0, "conv-slow-path": 0, "cpu-quota": 0, "unknown-error": 3}.get(code, 1)


SAVED = {
    "colours": lambda line: f"\x1b[1;31m2026-01-05 [E:onnxruntime:Default, bridge.cc:19 Get] {line}\x1b[m\n".encode(),
    "crlf": lambda line: f"{line}\r\n".encode(),
    "utf-16": lambda line: f"é\r\n{line}\r\n".encode("utf-16"),
    "utf-16-be": lambda line: f"\ufeff{line}\n".encode("utf-16-be"),
    "utf-16 in utf-8": lambda line: b"plain\n" + f"{line}\n".encode("utf-16-le"),
    "utf-8 after utf-16": lambda line: "é 模型载入完成\r\n".encode("utf-16") + f"{line}\n".encode(),
    "latin-1": lambda line: f"démarré {line}\n".encode("latin-1"),
    "docker json": lambda line: json.dumps({"log": f"\x1b[0m{line}\n", "stream": "stderr", "host": "rig42"}).encode(),
    "json traceback": lambda line: json.dumps({"user": "maria", "error": f'File "a.py"\n{line}\nmore'}).encode(),
    "compose": lambda line: f"\x1b[36mapi-1  |\x1b[0m {line}\n".encode(),
    "syslog": lambda line: f"Jan  5 10:00:00 rig42 app[7]: {line}\n".encode(),
    "after a progress bar": lambda line: f"{'#' * 600_000}\r{line}".encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_however_it_was_saved_the_quote_is_the_same(form):
    (finding,) = explain(SAVED[form](NO_CUBLAS)).report["findings"]
    assert finding["evidence"][0]["text"] == NO_CUBLAS.removeprefix(FAIL)


@pytest.mark.parametrize("width", range(80, 200, 7))
def test_a_message_that_powershell_has_broken_up(width):
    line = f'[E:onnxruntime:Default, a.cc:1 Get] Error loading "{WINDOWS_DLL}" which depends on "cudnn64_9.dll" which is missing.'  # noqa: E501
    pieces = [line[start : start + width] for start in range(0, len(line), width)]
    result = explain("\r\n".join([*pieces, "At line:1 char:1"]).encode("utf-16"))
    assert result.finding("library-missing").startswith("cudnn64_9.dll was not found")


def test_a_provider_for_another_platform_is_only_a_warning():
    line = "Specified provider 'CoreMLExecutionProvider' is not in available provider names.Available providers: "
    assert explain(line + "'CUDAExecutionProvider, CPUExecutionProvider'").status == 0
    assert explain(line + "'AzureExecutionProvider, CPUExecutionProvider'").status == 1


def test_causes_are_ranked_by_what_the_log_itself_shows():
    def ranking(log):
        return [fact["label"] for fact in explain(log).report["findings"][0]["evidence"][1:]]

    assert ranking(INSUFFICIENT) == ["driver-too-old", "container-no-gpu", "driver-missing"]
    assert ranking(f"api-1  | {INSUFFICIENT}") == ["container-no-gpu", "driver-too-old", "driver-missing"]


def test_the_cause_comes_once_and_first_with_its_effects_under_it():
    create = "Failed to create CUDAExecutionProvider. Require cuDNN 9.* and CUDA 12.*."
    result = explain(f"{NO_CUBLAS}\n{create}\n{SWITCHED}\n" * 5000)
    effects = [(finding["code"], finding["caused_by"]) for finding in result.report["findings"]]
    assert effects[0] == ("library-missing", None)
    assert sorted(effects[1:]) == [
        ("provider-load-failed", "library-missing"),
        ("provider-switched", "library-missing"),
    ]
    assert "(5,000 times)" in result.finding("library-missing")


def test_many_harmless_messages_do_not_crowd_out_a_fault():
    declined = "".join(f"CUDA kernel not found in registries for Op type: Op{i} node name: n\n" for i in range(300))
    result = explain(declined + NO_CUBLAS)
    assert (result.status, result.codes) == (1, ["library-missing", "cpu-nodes"])


def test_other_libraries_words_are_not_orts():
    log = """W tensorflow/dso_loader.cc:64] Could not load dynamic library 'libnvinfer.so.7'; dlerror: libnvinfer.so.7: cannot open shared object file
        ImportError: libGL.so.1: cannot open shared object file: No such file or directory
        E xla/stream_executor/cuda_driver.cc:274] failed call to cuInit: no CUDA-capable device is detected
        Failed to load library netty_tcnative: libnetty.so: cannot open shared object file
        app.onnxruntime_service: Falling back to [UNK] for a header, which is missing
        redis: out of memory warning threshold set
        Falling back to [default] config
        [W:onnxruntime:, session_state.cc:1166] Some nodes were not assigned to the preferred execution providers
        [W:onnxruntime:, transformer_memcpy.cc:74] 2 Memcpy nodes are added to the graph main for CUDAExecutionProvider"""  # noqa: E501
    assert (explain(log).status, explain(log).codes) == (0, [])
    assert "does not prove that a GPU was used" in explain(log, "-v").stdout


def test_a_real_verbose_log_of_a_healthy_session(save):
    filling = "dims = Shape(a) rows = Gather(dims, first) wanted = Concat<axis = 0>(rows, rest) b = Reshape(a, wanted)"
    model = save(sandwich(filling, "n, c, 4", first=[0], rest=[-1]))
    log = subprocess.run([BIN / "bare", WEBGPU_LIBRARY, model, "log"], env=environment(), capture_output=True).stderr
    assert b"kernel not found" in log
    assert explain(log).status == 0


def test_a_real_log_of_pythons_fallback(save, venv):
    script = "import onnxruntime, sys; onnxruntime.InferenceSession(sys.argv[1], providers=['CUDAExecutionProvider'])"
    env = environment(LD_LIBRARY_PATH=DEV / "vulkan-loader")
    log = subprocess.run([venv.python, "-B", "-c", script, save(perceptron())], env=env, capture_output=True).stderr
    assert explain(log).codes == ["library-missing", "provider-load-failed"]


def test_nothing_of_this_machine_or_of_the_logs_people_is_in_the_report(tmp_path):
    log = f'{INSUFFICIENT}\nError loading "{WINDOWS_DLL}" which depends on "cudnn64_9.dll" which is missing.\n'
    log += NO_CUBLAS.replace("libonnx", "/home/maria/env/libonnx") + " https://bob:pw@files.corp/m?token=abc"
    log += """ password="hunter 2" host=prod7 user=alice {'api_key': 'sk-live-12345'}\n"""
    result = explain(log, "--json", "--output", tmp_path / "r.json")
    assert (result.report["environment"], result.report["sessions"]) == (None, [])
    assert result.report["evidence"]["machine"]["cpu"] == ""
    for private in (
        "rig42",
        "Ana",
        "Lopez",
        "maria",
        "bob",
        "files.corp",
        "abc",
        "hunter",
        "prod7",
        "alice",
        "sk-live",
    ):
        assert private not in result.stdout
    assert whereran("report", tmp_path / "r.json", "--rejudge", "--json").stdout == result.stdout


def test_what_is_not_a_log(tmp_path):
    (tmp_path / "a.md").write_text(SWITCHED)
    assert "zcat" in explain(gzip.compress(SWITCHED.encode())).refusal()
    assert "is empty" in explain("").refusal()
    assert "No such file" in whereran("doctor", "--log", tmp_path / "absent").refusal()
    assert "Is a directory" in whereran("doctor", "--log", tmp_path).refusal()
    assert (
        "also an input file" in whereran("doctor", "--log", tmp_path / "a.md", "--output", tmp_path / "a.md").refusal()
    )
