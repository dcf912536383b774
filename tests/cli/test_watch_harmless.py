"""An application runs as it would without whereran."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from scripts.places import ROOT, WHERERAN
from tests.cli.harness import whereran
from tests.cli.machines import TOOLS
from tests.cli.networks import island, perceptron
from tests.cli.watching import NATIVE, script, unwatched, variables, wait_until, watch, watching

COUNT_SIGNALS = """
import os, signal, sys
wanted = {signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP, signal.SIGRTMIN}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while (got := signal.sigwait(wanted)) != signal.SIGHUP:
    print(got.name, flush=True)
"""


@pytest.mark.parametrize(
    ("command", "status"), [("exit 0", 0), ("exit 42", 42), ("kill -TERM $$", -15), ("kill -9 $$", -9)]
)
def test_the_exit_status_is_the_applications(command, status):
    result = watch("sh", "-c", command)
    assert (result.status, result.stdout, result.codes) == (status, "", ["unobserved"])
    assert "UNOBSERVED" in result.stderr


def test_arguments_and_stdin_pass_untouched(tmp_path):
    (tmp_path / "in").write_text("fed")
    words = ["--json", "", "--", "a b", "[x,y]", "++", "check", "-v"]
    with (tmp_path / "in").open() as stdin:
        result = watch("sh", "-c", 'cat; printf "<%s>" "$@"', "sh", *words, options={"stdin": stdin})
    assert result.stdout == "fed" + "".join(f"<{word}>" for word in words)
    assert whereran("watch", "--allow", "unobserved", "--strict", "printf", "%s", "--help").stdout == "--help"


def test_descriptors_dispositions_and_the_mask_are_inherited():
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        os.dup2(1, 7)
        os.close(0)

    options = {"preexec_fn": prepare, "close_fds": False}
    for command in (["grep", "^Sig[BIC]", "/proc/self/status"], ["ls", "/proc/self/fd"]):
        assert watch(*command, options=options).stdout == unwatched(*command, options=options).stdout


def test_a_reader_sees_the_end_when_the_application_closes_stdout():
    with watching("sh", "-c", "echo hi; exec sleep 60 >&-", options={"stdout": subprocess.PIPE}) as running:
        assert running.process.stdout.read() == b"hi\n"
        assert running.process.poll() is None


def test_each_signal_arrives_once():
    with watching(sys.executable, "-c", COUNT_SIGNALS) as running:
        expected = "ready\n"
        # Real-time signals are queued, so a second one cannot merge with the first.
        for number in (signal.SIGRTMIN, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
            for send in (os.killpg, os.kill):
                running.wait_for(expected)
                wait_until(lambda: re.search(r"ShdPnd:\s0+\n", Path(f"/proc/{running.process.pid}/status").read_text()))
                send(running.process.pid, number)
                expected += f"{number.name}\n"
        running.wait_for(expected)
        running.process.send_signal(signal.SIGHUP)
        result = running.result()
    assert (result.status, result.stdout) == (0, expected)


@pytest.mark.filterwarnings("ignore:.*forkpty")
def test_the_terminal_and_job_control(tmp_path):
    # Python's own handler misses a SIGINT that comes just before input() starts to read.
    (tmp_path / "app.py").write_text(
        "import os, signal\nsignal.signal(signal.SIGINT, signal.SIG_DFL)\n"
        "print('tty', os.isatty(0), os.isatty(1))\nwhile True: print('got', input())"
    )
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvpe("bash", ["bash", "--norc", "-i"], variables(TERM="dumb", HISTFILE=""))

    def type_and_expect(keys, words):
        os.write(terminal, keys.encode())
        screen = ""
        while words not in screen:
            assert select.select([terminal], [], [], 30)[0], screen
            screen += os.read(terminal, 4096).decode()

    try:
        type_and_expect(f"{WHERERAN} watch -- {sys.executable} {tmp_path}/app.py\n", "tty True True")
        type_and_expect("one\n", "got one")
        type_and_expect("\x1a", "Stopped")
        type_and_expect("fg\n", "app.py")
        type_and_expect("two\n", "got two")
        type_and_expect("\x03", "ended by SIGINT")
        type_and_expect("echo status $?\n", "status 130")
    finally:
        os.close(terminal)
        os.waitpid(pid, 0)


@pytest.mark.parametrize("flags", [[], ["--strict"]])
def test_it_lives_on_if_whereran_is_killed(save, flags):
    body = """
        import subprocess
        session = ort.InferenceSession(MODEL, providers=CPU)
        parent = os.getppid()
        print("ready", flush=True)
        while os.getppid() == parent:
            time.sleep(0.01)
        [session.run(None, X) for _ in range(70_000)]
        ort.InferenceSession(MODEL, providers=CPU).run(None, X)
        time.sleep(1.5)
        subprocess.run(["echo", "survived"])
    """
    with watching(*script(save(perceptron()), body), flags=flags) as running:
        running.wait_for("ready")
        running.process.kill()
        running.wait_for("survived")
        assert "ld.so" not in running.result().stderr


def test_whereran_wakes_with_an_application_that_alone_is_continued():
    # In a group whose parent is outside it, as a shell's job is. An orphaned one cannot be stopped.
    options = {"start_new_session": False, "process_group": 0}
    with watching("sh", "-c", "echo $$; kill -TSTP $$; exit 6", options=options) as running:
        wait_until(lambda: ") T " in Path(f"/proc/{running.process.pid}/stat").read_text())
        os.kill(int(running.text("out")), signal.SIGCONT)
        assert running.result().status == 6


def test_what_the_application_leaves_running_is_undisturbed():
    with watching("sh", "-c", "(sleep 5; env echo later) &") as running:
        assert running.process.wait() == 0
        assert running.text("out") == ""
        running.wait_for("later")
        result = running.result()
    assert "ld.so" not in result.stderr
    assert "left processes running" in result.finding("unobserved")


def test_the_log_and_the_profile_are_the_applications_own(save, tmp_path):
    def messages(text):
        lines = re.findall(r"\[([VIWE]):onnxruntime:.*?, (\S+) ", text)
        assert lines
        return lines

    steps = [NATIVE, "cpu", "verbose", f"profile={tmp_path}/profile", f"load={save(perceptron())}", "run=3"]
    plain = unwatched(*steps)
    (profile,) = tmp_path.glob("profile*")
    events = [event["name"] for event in json.loads(profile.read_text())]
    profile.unlink()
    assert messages(watch(*steps).stderr) == messages(plain.stderr)
    (profile,) = tmp_path.glob("profile*")
    assert [event["name"] for event in json.loads(profile.read_text())] == events


def test_dlsym_still_answers_for_its_caller(tmp_path):
    """A library of the user's that wraps a function must get the next one, and not itself."""
    source = """
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stdio.h>
        int getpid(void) {
          void* ort = dlsym(RTLD_DEFAULT, "OrtGetApiBase");
          printf("%d %d\\n", !ort, dlerror() != 0);
          return ((int (*)(void))dlsym(RTLD_NEXT, "getpid"))();
        }"""
    library = tmp_path / "libwrap.so"
    compiler = [TOOLS / "x86_64-conda-linux-gnu-gcc", "-shared", "-fPIC", "-xc", "-", "-ldl", "-o", library]
    subprocess.run(compiler, input=source, text=True, check=True)
    code = "import ctypes; print(ctypes.CDLL(None).getpid() > 0)"
    result = watch("sh", "-c", f'LD_PRELOAD=$LD_PRELOAD:{library} exec "$@"', "sh", sys.executable, "-c", code)
    assert set(result.stdout.splitlines()) == {"1 1", "True"}


def test_a_scratch_folder_with_a_long_name_and_spaces(save, tmp_path):
    folder = tmp_path / ("my temporary files " * 8)
    folder.mkdir()
    result = watch(NATIVE, "cpu", f"load={save(perceptron())}", WHERERAN_TMPDIR=folder)
    assert (len(result.sessions), list(folder.iterdir())) == (1, [])
    assert "whereran-" not in str(result.report["evidence"])


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_a_service_that_drops_its_privileges(save):
    body = """
        import subprocess
        model, options = open(MODEL, "rb").read(), webgpu()
        warm = ort.InferenceSession(model, options)
        os.setuid(65534)
        ort.InferenceSession(model, options).run(None, X)
        subprocess.run(["/bin/true"])
    """
    result = watch(*script(save(island()), body), WHERERAN_TMPDIR="/tmp")
    assert [(session["placement"], session["timing"]["runs"]) for session in result.sessions] == [
        ("partial", 0),
        ("partial", 1),
    ]
    assert [[node["reason"] for node in s["nodes"] if node["reason"]] for s in result.sessions] == [["no-kernel"]] * 2
    assert "ld.so" not in result.stderr


def test_secrets_stay_out_of_the_report(save):
    result = watch(*script(save(perceptron()), "ort.InferenceSession(MODEL)"), "--token=hunter2", API_KEY="hunter2")
    assert result.report["application"]["command"] == f"{Path(sys.executable).name} app.py"
    assert "hunter2" not in result.saved + result.stderr


def test_an_argument_that_names_a_file_stays_out_of_the_report(tmp_path):
    (tmp_path / "patient-17.txt").touch()
    result = watch("cat", tmp_path / "patient-17.txt")
    assert (result.report["application"]["command"], "patient" in result.saved + result.stderr) == ("cat", False)


def test_the_arguments_in_pybinds_errors_are_not_sent(save):
    body = """
        try:
            ort.InferenceSession(MODEL, providers=CPU).run(7, {"x": "hunter2"})
        except TypeError as error:
            assert "hunter2" in str(error)
    """
    result = watch(*script(save(perceptron()), body))
    assert (result.status, "run-failed" in result.codes, "hunter2" in result.saved + result.stderr) == (0, True, False)


def test_the_hook_needs_only_glibc_and_exports_only_its_own():
    readelf = [TOOLS / "x86_64-conda-linux-gnu-readelf", "-W", "--dynamic", "--dyn-syms", ROOT / "build/libhook.so"]
    text = subprocess.check_output(readelf, text=True)
    assert set(re.findall(r"\(NEEDED\).*\[([a-z]+)", text)) <= {"libc", "libm", "libdl", "libpthread", "ld"}
    assert not re.search("RPATH|RUNPATH", text)
    exported = re.findall(r"(?:GLOBAL|WEAK|UNIQUE) +DEFAULT +\d+ (\S+)", text)
    assert {name for name in exported if not name.startswith(("whereran_", "OrtSessionOptionsAppend"))} == {
        "dlsym",
        "OrtGetApiBase",
        *(f"exec{kind}" for kind in ("l", "le", "lp", "v", "ve", "veat", "vp", "vpe")),
        *("fexecve", "popen", "posix_spawn", "posix_spawnp", "system"),
    }


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "no command was given to watch"),
        (["--", "no-such-program"], "cannot run no-such-program: No such file"),
        (["--", "python app.py"], "separate words"),
        (["--strcit", "--", "true"], "did you mean --strict?"),
        (["--metrics", "9464", "--", "true"], "HOST:PORT"),
        (["--trace", "/no/folder/t.json", "--", "true"], "cannot write"),
        (["--trace", "python", "app.py"], "does not end in .json"),
        (["--allow", "unseen", "--", "true"], "no finding code"),
    ],
)
def test_a_bad_call_starts_nothing(arguments, words):
    assert words in whereran("watch", *arguments).refusal()


def test_json_goes_to_stderr_and_a_saved_report_shows_again(save, tmp_path):
    result = watch(NATIVE, "provider=WebGPU", f"load={save(perceptron())}", "run=2", "say=hi", flags=["--json"])
    assert result.stdout.startswith("hi ")
    assert result.stderr.endswith(result.saved)
    (tmp_path / "r.json").write_text(result.saved)
    assert whereran("report", tmp_path / "r.json", "--rejudge", "--json").report == result.report
    outputs = [word for kind in ("html", "md", "xml", "prom") for word in ("--output", tmp_path / f"r.{kind}")]
    assert "TIME  application took" in whereran("report", "-v", tmp_path / "r.json", *outputs).stdout
    assert "whereran_run_seconds_count" in (tmp_path / "r.prom").read_text()
    assert "inference is" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("error", ["SystemExit", "TimeoutError"])
@pytest.mark.parametrize("kind", ["plain", "inner"])
def test_no_exception_of_a_signal_handler_is_lost(save, error, kind):
    """A signal comes at each call that the hook makes, in turn."""
    body = f"""
        import itertools, signal
        def interrupt(*_):
            raise {error}
        def count_down(frame, event, _):
            global left
            while frame and frame.f_code.co_filename != "<whereran>":
                frame = None if "onnxruntime" in frame.f_code.co_filename else frame.f_back
            left -= frame is not None
            if frame and left == 0:
                signal.raise_signal(signal.SIGALRM)
        def plain():
            return ort.InferenceSession(MODEL, providers=CPU, enable_fallback=0)
        def inner():
            session = ort.capi._pybind_state.InferenceSession(ort.SessionOptions(), MODEL, True, False)
            session.initialize_session(CPU, [{{}}], set())
            return session
        signal.signal(signal.SIGALRM, interrupt)
        lost = 0
        for step in itertools.count(1):
            left = step
            try:
                sys.setprofile(count_down)
                {kind}().run(["y"], X, None)
            except {error}:
                continue
            finally:
                sys.setprofile(None)
            if left > 0:
                break
            lost += 1
        print(lost, step > 100)
    """
    result = watch(*script(save(perceptron()), body))
    assert (result.stdout, "Exception ignored" in result.stderr) == ("0 True\n", False), result.stderr
