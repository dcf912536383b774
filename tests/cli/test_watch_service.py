"""--strict, findings as they happen, and metrics under a real Prometheus."""

import contextlib
import json
import re
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request

import pytest

from scripts.places import DEV, ROOT
from tests.cli.harness import whereran
from tests.cli.networks import island, network, perceptron
from tests.cli.watching import NATIVE, ON_SOFTWARE, script, wait_until, watch, watching

SERVE = """
    session = ort.InferenceSession(MODEL, webgpu())
    print("serving", flush=True)
    while True:
        session.run(None, X)
        time.sleep(0.02)
"""
SHAPE_WORK = "a = Neg(x) s = Shape(a) rows = Gather(s, first) size = Concat<axis = 0>(rows, rest) y = Reshape(a, size)"
FAKE_NVML = f"{ROOT / 'build/fake_nvml'}:{DEV / 'vulkan-loader'}"


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as response:
        return response.read().decode()


def metrics_url(running):
    return wait_until(lambda: re.search(r"metrics are at (\S+)\n", running.text("err")))[1]


def samples(url):
    lines = [line.rsplit(" ", 1) for line in fetch(url).splitlines() if not line.startswith("#")]
    return {re.sub(r'model="[^"]*",?', "", name).replace("{}", ""): float(value) for name, value in lines}


def test_strict_stops_the_whole_application_before_it_serves(save):
    command = script(save(island()), 'print("starting")\n' + "ort.InferenceSession(MODEL, webgpu())\nprint('serving')")
    result = watch("sh", "-c", 'sleep 60 & "$@"; echo next', "sh", *command, flags=["--strict", *ON_SOFTWARE])
    assert (result.status, result.stdout, result.on_cpu) == (1, "starting\n", [("Hardmax", "no-kernel")])
    assert result.report["application"]["was_stopped"]
    assert "unobserved" not in result.codes


def test_strict_ends_a_parent_that_ignores_sigterm(save):
    steps = [NATIVE, "say=before", f"load={save(perceptron())}", "run=1", "say=serving"]
    result = watch("sh", "-c", 'trap "" TERM; while :; do "$@"; done', "sh", *steps, flags=["--strict"])
    assert (result.status, set(result.stdout.splitlines())) == (1, {"before 0"})
    assert result.codes == ["provider-not-requested"]


@pytest.mark.parametrize("flags", [["--allow", "cpu-nodes"], ["--max-cpu-nodes", "1"]])
def test_strict_keeps_the_status_of_what_is_allowed(save, flags):
    command = script(save(island()), "ort.InferenceSession(MODEL, webgpu()).run(None, X)\nsys.exit(5)")
    assert watch(*command, flags=["--strict", *ON_SOFTWARE, *flags]).status == 5


def test_strict_passes_harmless_shape_work(save, two_adapters):
    model = save(network("(float[rows, columns] x) => (y)", SHAPE_WORK, first=[0], rest=[-1, 1]))
    result = watch(NATIVE, "provider=WebGPU", f"load={model}", "run=1", flags=["--strict"], **two_adapters)
    assert (result.judgement, result.codes) == (("accelerated", "full", 0), [])
    assert {reason for _, reason in result.on_cpu} == {"shape"}


def test_strict_fails_a_launcher_that_leaves_its_service_running(save):
    steps = [NATIVE, "provider=WebGPU", f"load={save(perceptron())}"]
    result = watch("sh", "-c", 'sleep 30 & "$@"', "sh", *steps, flags=["--strict", *ON_SOFTWARE])
    assert (result.status, result.codes) == (3, ["software-adapter", "unobserved"])


def test_strict_waits_for_a_watcher_that_is_slow(save):
    steps = [NATIVE, f"load={save(perceptron())}", "run=1", "say=served"]
    with watching(
        "sh",
        "-c",
        'echo ready; read go; exec "$@"',
        "sh",
        *steps,
        flags=["--strict"],
        options={"stdin": subprocess.PIPE},
    ) as running:
        running.wait_for("ready")
        running.process.send_signal(signal.SIGSTOP)
        running.process.stdin.close()
        time.sleep(6)
        running.process.send_signal(signal.SIGCONT)
        result = running.result()
    assert (result.status, result.stdout) == (1, "ready\n")


def test_strict_fails_what_it_could_not_see():
    result = watch("true", flags=["--strict"])
    assert (result.status, result.codes, result.sessions) == (3, ["unobserved"], [])
    assert "statically" in result.finding("unobserved")
    assert "it loaded  ONNX Runtime 1.31.1" in watch(NATIVE, flags=["--strict"]).stderr


def test_a_service_is_told_of_as_it_runs_and_its_gpu_is_left_alone(save):
    with watching(*script(save(island()), SERVE)) as running:
        running.wait_for("error[cpu-nodes]", "err")
        assert running.process.poll() is None
        running.process.terminate()
        result = running.result()
    assert result.stderr.count("whereran: EMULATED") == 1
    # SIGTERM, so no session is made again even at the end.
    assert (result.status, result.on_cpu) == (-15, [("Hardmax", "unknown")])


def test_metrics(save):
    flags = ["--metrics", "127.0.0.1:0"]
    with watching(*script(save(island()), SERVE), flags=flags, LD_LIBRARY_PATH=FAKE_NVML, FAKE_NVML_BUSY=40) as running:
        url = metrics_url(running)
        wait_until(
            lambda: (
                samples(url).get("whereran_cpu_nodes")
                and samples(url)['whereran_run_seconds_count{provider="webgpu"}'] > 3
            )
        )
        wait_until(lambda: "duty" in fetch(url))
        now = samples(url)
        assert "Address already in use" in whereran("watch", "--metrics", url.split("/")[2], "--", "true").refusal()
        with pytest.raises(urllib.error.HTTPError):
            fetch(url + "/other")
    assert (now["whereran_cpu_nodes"], now["whereran_accelerated"], now['whereran_verdict{verdict="emulated"}']) == (
        1,
        0,
        1,
    )
    buckets = [value for name, value in now.items() if "_bucket" in name]
    assert (buckets, buckets[-1]) == (sorted(buckets), now['whereran_run_seconds_count{provider="webgpu"}'])
    first, second = (f'{{gpu="{index}",name="Fake card",scope="device"}}' for index in (0, 1))
    assert now[f"whereran_gpu_duty_cycle{first}"] == pytest.approx(0.4)
    assert (now[f"whereran_gpu_memory_used_bytes{second}"], f"whereran_gpu_duty_cycle{second}" in now) == (3000, False)


def test_a_fallback_that_is_mended_clears_and_nvml_may_crash(save, tmp_path):
    body = f"""
        session = ort.InferenceSession(MODEL, providers=["CUDAExecutionProvider"])
        while not os.path.exists("{tmp_path}/mend"):
            time.sleep(0.02)
        session = ort.InferenceSession(MODEL, providers=CPU)
        time.sleep(100)
    """
    more = {"flags": ["--metrics", "127.0.0.1:0"], "LD_LIBRARY_PATH": FAKE_NVML, "FAKE_NVML_CRASH": 1}
    with watching(*script(save(perceptron()), body), **more) as running:
        url = metrics_url(running)
        wait_until(lambda: samples(url).get('whereran_verdict{verdict="fallback"}') == 1)
        (tmp_path / "mend").touch()
        wait_until(lambda: samples(url).get('whereran_verdict{verdict="fallback"}') == 0)
        assert "gpu_" not in fetch(url)


@contextlib.contextmanager
def prometheus(folder, targets):
    """With the shipped rules, in which minutes become seconds and the budget one that only the slow service misses."""
    rules = (ROOT / "examples/prometheus/alerts.yml").read_text()
    rules = re.sub(r"\[\d+m\]", "[5s]", re.sub(r"for: \d+m", "for: 2s", rules))
    (folder / "alerts.yml").write_text(rules.replace("> 0.1\n", "> 0.5\n"))
    jobs = [{"job_name": name, "static_configs": [{"targets": [url.split("/")[2]]}]} for name, url in targets.items()]
    often = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    (folder / "config.yml").write_text(
        json.dumps({"global": often, "rule_files": ["alerts.yml"], "scrape_configs": jobs})
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [DEV / "prometheus/bin/prometheus", "--config.file=config.yml", f"--web.listen-address={address}"]
    with (folder / "log").open("w") as log, subprocess.Popen(command, cwd=folder, stderr=log) as server:
        try:
            wait_until(lambda: "ready to receive" in (folder / "log").read_text())
            yield lambda path: json.loads(fetch(f"http://{address}/api/v1/{path}"))["data"]
        finally:
            server.kill()


def test_the_alerts_under_a_real_prometheus(save, tmp_path, two_adapters):
    slow = save(network("(float[rows, 32] x) => (float[rows, 32] y)", "y = test.Dawdle(x)"), "slow.onnx")
    model = save(perceptron())
    forever = ["run=1", "stage=idle"] * 2000
    services = {
        "healthy": ([NATIVE, "provider=WebGPU", f"load={model}", *forever], two_adapters | {"FAKE_NVML_BUSY": 80}),
        "fallback": ([NATIVE, "cuda", f"load={model}", *forever], {"FAKE_NVML_BUSY": 1}),
        "slow": ([NATIVE, "cpu", f"custom-ops={ROOT}/build/bin/libcustom_ops.so", f"load={slow}", *forever], {}),
        "blind": (["sleep", "200"], {}),
    }
    expected = {
        ("fallback", "WhereranFallback"),
        ("fallback", "WhereranIdleGpu"),
        ("slow", "WhereranSlowP95"),
        ("slow", "WhereranFallback"),
        ("blind", "WhereranUnobserved"),
    }
    with contextlib.ExitStack() as stack:
        targets = {}
        for name, (command, more) in services.items():
            running = watching(*command, flags=["--metrics", "127.0.0.1:0"], LD_LIBRARY_PATH=FAKE_NVML, **more)
            targets[name] = metrics_url(stack.enter_context(running))
        wait_until(lambda: samples(targets["healthy"]).get("whereran_accelerated") == 1)
        ask = stack.enter_context(prometheus(tmp_path, targets))

        def firing():
            return {
                (a["labels"]["job"], a["labels"]["alertname"])
                for a in ask("alerts")["alerts"]
                if a["state"] == "firing"
            }

        wait_until(lambda: firing() >= expected)
        assert firing() == expected
        assert [target["health"] for target in ask("targets")["activeTargets"]] == ["up"] * 4
