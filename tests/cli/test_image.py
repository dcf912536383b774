"""image, on archives that skopeo and buildah write. Small stand-ins serve for libraries where real ones add nothing."""

import gzip
import json
import os
import random
import subprocess
import tarfile
from pathlib import Path

import pytest

from scripts.images import TOOLS, Layout, write_layer
from scripts.places import DEV, WEBGPU_LIBRARY
from tests.cli.harness import whereran
from tests.cli.machines import Venv, make_library, system_libraries

SITE = "opt/venv/lib/python3.12/site-packages"
CAPI = f"{SITE}/onnxruntime/capi"
PIP_PATH = {"LD_LIBRARY_PATH": f"/{SITE}/nvidia/cu13/lib:/{SITE}/nvidia/cudnn/lib"}
SYSTEM = {f"usr/lib/{Path(library).name}": Path(library) for library in system_libraries()}
MB = 10**6


def image(target, *flags, **variables):
    return whereran("image", target, "--json", *flags, **variables)


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    """The layers of a small healthy service: the system, CUDA's wheels, and ORT."""
    venv = Venv(tmp_path_factory.mktemp("parts") / "venv")
    cuda = venv.add_cuda()
    venv.add_cudnn()
    make_library(
        provider := venv.folder / "libonnxruntime_providers_cuda.so",
        flags=[cuda / "libcudart.so.13", cuda / "libcublas.so.13"],
    )
    make_library(venv.folder / "plain.so")
    runtime = {
        f"{SITE}/onnxruntime/__init__.py": b'__version__ = "1.32.0"\ndef preload_dlls(): pass',
        f"{CAPI}/libonnxruntime.so.1.32.0": venv.folder / "plain.so",
        f"{CAPI}/libonnxruntime_providers_cuda.so": provider,
        f"{CAPI}/libonnxruntime_providers_shared.so": venv.folder / "plain.so",
        f"{CAPI}/onnxruntime_pybind11_state.so": venv.folder / "plain.so",
    }
    return {"cuda": {f"{SITE}/nvidia": venv.packages / "nvidia"}, "ort": runtime, "library": venv.folder / "plain.so"}


@pytest.fixture
def service(parts, tmp_path):
    """Audits that service, with more layers and other variables."""

    def audit(*layers, flags=(), **variables):
        folder = tmp_path / str(len(list(tmp_path.iterdir()))) / "layout"
        layout = Layout(folder).add([SYSTEM, parts["cuda"], parts["ort"], *layers], PIP_PATH | variables)
        return image(layout.copy("oci-archive", "image.tar"), *flags)

    return audit


def savings(result):
    return {saving["what"]: saving["bytes"] for saving in result.report["image"]["savings"]}


def test_every_form_gives_the_same_answer_for_the_real_provider(parts, tmp_path):
    layers = [SYSTEM, parts["cuda"] | {"tmp/é.whl": 3 * MB}, {SITE: DEV / "pip-gpu", "tmp/.wh.é.whl": b""}]
    layout = Layout(tmp_path / "layout").add(layers, PIP_PATH)
    forms = [
        layout.folder,
        layout.copy("docker-archive", "docker.tar"),
        layout.copy("oci", "zstd", "--dest-compress-format", "zstd"),
    ]
    reports = [image(form).report for form in forms]
    assert [report["image"]["format"] for report in reports] == ["an OCI layout", "a docker archive", "an OCI layout"]
    (runtime,) = reports[0]["image"]["runtimes"]
    assert (runtime["version"][:4], runtime["cuda"], runtime["minimum_driver"]) == ("1.32", 13, 580)
    assert runtime["architectures"] == "SM 75 80 86 89 90a 120a"
    for report in reports:
        assert (report["status"], report["image"]["runtimes"]) == (0, [runtime])
        assert [saving["bytes"] for saving in report["image"]["savings"]] == [3 * MB]
    assert image(layout.folder, "--sm", "8.6", "--driver", "580.65.06").status == 0
    unfit = image(layout.folder, "--sm", "61", "--driver", "570")
    assert {"gpu-arch-unsupported", "driver-too-old"} <= set(unfit.codes)


def test_a_healthy_image_with_no_driver_has_no_finding(service):
    result = service(NVIDIA_VISIBLE_DEVICES="all", NVIDIA_DRIVER_CAPABILITIES="compute,utility", TOKEN="hunter2")
    assert (result.status, result.codes, result.report["environment"]) == (0, [], None)
    assert "hunter2" not in result.stdout


def test_libraries_off_the_path(service):
    assert f"`ENV LD_LIBRARY_PATH=/{SITE}/nvidia/cu13/lib:" in service(LD_LIBRARY_PATH="").finding(
        "library-not-on-path"
    )
    assert service(LD_LIBRARY_PATH="", flags=["--preload", "ort"]).codes == []
    assert service(LD_LIBRARY_PATH="", flags=["--env", f"LD_LIBRARY_PATH={PIP_PATH['LD_LIBRARY_PATH']}"]).codes == []


@pytest.mark.parametrize("whiteout", [f"{SITE}/nvidia/.wh.cudnn", f"{SITE}/nvidia/cudnn/.wh..wh..opq"])
def test_a_library_that_a_later_layer_removes(service, whiteout):
    assert "nvidia-cudnn-cu13" in service({whiteout: b""}).finding("library-missing")


def test_an_opaque_folder_keeps_its_own_layers_files(service, parts):
    assert service(parts["ort"] | {f"{SITE}/onnxruntime/.wh..wh..opq": b""}).codes == []


@pytest.mark.parametrize(
    ("layer", "code"),
    [
        ({f"{CAPI}/.wh.libonnxruntime_providers_shared.so": b""}, "library-missing"),
        ({f"{CAPI}/onnxruntime_pybind11_state.so": b""}, "package-broken"),
        (
            {
                f"{CAPI}/.wh.libonnxruntime_providers_cuda.so": b"",
                f"{SITE}/onnxruntime_gpu-1.32.0.dist-info/RECORD": b"onnxruntime/capi/x",
            },
            "package-broken",
        ),
    ],
)
def test_a_runtime_that_lacks_a_file_of_its_own(service, layer, code):
    result = service(layer)
    assert (result.status, result.codes) == (1, [code])


@pytest.mark.parametrize(
    ("system", "architecture", "codes"),
    [(SYSTEM, "amd64", []), ({}, "amd64", ["library-missing"]), (SYSTEM, "arm64", ["package-broken"])],
)
def test_the_runtimes_own_needs(tmp_path, system, architecture, codes):
    layout = Layout(tmp_path / "layout").add(
        [system | {"opt/libonnxruntime.so.1": WEBGPU_LIBRARY}], architecture=architecture
    )
    assert image(layout.folder, "--provider", "cpu").codes == codes


@pytest.mark.parametrize(("first_name", "status"), [("store/" + "5e" * 30, 1), ("store/other", 3)])
def test_a_provider_that_is_a_hard_link_is_never_passed_unread(service, parts, first_name, status):
    provider = f"{CAPI}/libonnxruntime_providers_cuda.so"
    assert (
        service({first_name: parts["ort"][provider], provider: ("hardlink", first_name)}, LD_LIBRARY_PATH="").status
        == status
    )


def test_a_layer_that_is_not_whole(tmp_path):
    layout = Layout(tmp_path / "layout").add([{"x": 10**5}])
    max((layout.folder / "blobs/sha256").iterdir(), key=lambda file: file.stat().st_size).write_bytes(b"")
    assert "layer 1 is not whole" in image(layout.folder).refusal()


def test_the_cpu_wheel_over_the_gpu_wheel(service):
    def wheel(name, size):
        module = "onnxruntime/capi/onnxruntime_pybind11_state.so"
        return {
            f"{SITE}/{module}": size,
            f"{SITE}/{name}-1.32.0.dist-info/RECORD": f"{module},sha256=x,{size}\n".encode(),
        }

    gpu, cpu = wheel("onnxruntime_gpu", 200), wheel("onnxruntime", 100)
    assert [(result.status, result.codes[0]) for result in (service(gpu, cpu), service(cpu, gpu))] == [
        (1, "package-shadowed"),
        (0, "package-shadowed"),
    ]


@pytest.mark.parametrize(
    ("path", "searched", "codes", "status"),
    [
        ("usr/lib/libcuda.so.1", False, ["image-driver-baked"], 1),
        ("opt/old/libcuda.so.535.54", False, ["image-driver-baked"], 0),
        ("usr/local/cuda/compat/libcuda.so.1", False, [], 0),
        ("usr/local/cuda/compat/libcuda.so.1", True, ["image-driver-baked"], 0),
        ("usr/local/cuda/lib64/stubs/libcuda.so.1", False, [], 0),
        ("usr/local/cuda/lib64/stubs/libcuda.so.1", True, ["driver-stub"], 1),
        ("usr/local/cuda/lib64/stubs/libcuda.so", True, ["driver-stub"], 0),
    ],
)
def test_drivers_and_stubs(service, parts, path, searched, codes, status):
    folders = PIP_PATH["LD_LIBRARY_PATH"] + (f":/{Path(path).parent}" if searched else "")
    result = service({path: parts["library"]}, LD_LIBRARY_PATH=folders)
    assert (result.codes, result.status) == (codes, status)


@pytest.mark.parametrize(
    ("variables", "codes", "status"),
    [
        ({"NVIDIA_DRIVER_CAPABILITIES": "utility"}, ["container-capabilities"], 1),
        ({"NVIDIA_DRIVER_CAPABILITIES": "compute,utilty"}, ["container-capabilities"], 1),
        ({"CUDA_VISIBLE_DEVICES": ""}, ["devices-hidden"], 1),
        ({"NVIDIA_VISIBLE_DEVICES": "void"}, ["devices-hidden"], 0),
        ({"NVIDIA_REQUIRE_CUDA": "cuda>=13.1"}, ["driver-too-old"], 0),
        ({"NVIDIA_REQUIRE_CUDA": "cuda>=13.1 brand=tesla,driver>=580,driver<581"}, ["driver-too-old"], 0),
        ({"NVIDIA_REQUIRE_CUDA": "cuda>=13.1", "NVIDIA_DISABLE_REQUIRE": "true"}, [], 0),
    ],
)
def test_nvidias_variables(service, variables, codes, status):
    result = service(flags=["--driver", "580.65"], **variables)
    assert (result.codes, result.status) == (codes, status)


def test_dead_weight_is_counted_once_each(service):
    devel = {
        "usr/local/cuda-13.0/lib64/libcublas.so.13.1.0": 7 * MB,
        "usr/local/cuda-13.0/lib64/libcublas.so.13": ("link", "libcublas.so.13.1.0"),
        "usr/local/cuda-13.0/lib64/libcublas_static.a": 5 * MB,
        "usr/local/cuda-13.0/bin/nvcc": MB,
        "root/.cache/pip/http/x": 4 * MB,
        "opt/conda/conda-meta/history": b"",
        "opt/conda/pkgs/a/lib/libx.so": 9 * MB,
        "opt/conda/lib/libx.so": ("hardlink", "opt/conda/pkgs/a/lib/libx.so"),
        "app/model.onnx": 2 * MB,
    }
    result = service(devel, {"opt/conda/.wh.pkgs": b"", "app/model.onnx": 10})
    assert result.status == 0
    assert savings(result) == {
        "duplicate GPU libraries": 7 * MB,
        "files needed only for compiling": 6 * MB,
        "files that later layers hide": 2 * MB,
        "package managers' caches": 4 * MB,
    }
    assert "base image without CUDA" in result.finding("image-duplicate-libraries")
    assert "layer 4 (RUN), such as /app/model.onnx, which layer 5" in result.stdout
    assert "hunter2" not in result.stdout


def test_one_platform_of_several(parts, tmp_path):
    layout = (
        Layout(tmp_path / "layout")
        .add([{"x": b""}], architecture="arm64")
        .add([SYSTEM, parts["cuda"], parts["ort"]], PIP_PATH)
    )
    archive = layout.copy("oci-archive", "both.tar", "--all")
    found = image(archive).report["image"]
    assert (found["platform"], found["others"]) == ("linux/amd64", ["service:1 for linux/arm64"])
    other = image(archive, "--platform", "linux/arm64")
    assert (other.status, other.codes) == (3, ["image-unchecked"])
    assert "it holds service:1 for" in image(archive, "--tag", "other").refusal()


def test_a_root_as_a_folder_and_as_an_archive(parts, tmp_path):
    archive = write_layer(SYSTEM | parts["cuda"] | parts["ort"] | {"manifest.json": b"{}"}, tmp_path / "root.tar")
    with tarfile.open(archive) as opened:
        opened.extractall(tmp_path / "root", filter="tar")
    (tmp_path / "root.tgz").write_bytes(gzip.compress(archive.read_bytes(), 1))
    for name in ("root", "root.tar", "root.tgz"):
        assert image(tmp_path / name, "--preload", "ort").codes == []


def test_links_and_paths_never_lead_outside(parts, tmp_path):
    outside = parts["cuda"][f"{SITE}/nvidia"]
    links = {
        f"{SITE}/nvidia": ("link", str(outside)),
        "up": ("link", "../" * 20 + str(outside)),
        "loop": ("link", "loop"),
    }
    layer = SYSTEM | parts["ort"] | links | {"../../escaped": b"x", "loop/x": b"", "hard": ("hardlink", "/etc/passwd")}
    layout = Layout(tmp_path / "layout").add(
        [layer], {"LD_LIBRARY_PATH": f"{PIP_PATH['LD_LIBRARY_PATH']}:/up/cu13/lib:/loop:{outside}/cu13/lib"}
    )
    assert "cuBLAS 13" in image(layout.folder).finding("library-missing")
    with tarfile.open(write_layer(SYSTEM | parts["ort"] | links, tmp_path / "root.tar")) as opened:
        opened.extractall(tmp_path / "root", filter="fully_trusted")
    assert "cuBLAS 13" in image(tmp_path / "root", "--preload", "ort").finding("library-missing")
    blob = max((layout.folder / "blobs/sha256").iterdir(), key=lambda file: file.stat().st_size)
    blob.symlink_to(blob.rename(tmp_path / "moved"))
    assert "leads outside it" in image(layout.folder).refusal()


def test_a_name_goes_to_docker_and_then_to_podman(parts, tmp_path):
    archive = (
        Layout(tmp_path / "layout")
        .add([SYSTEM, parts["cuda"], parts["ort"]], PIP_PATH)
        .copy("docker-archive", "saved.tar")
    )
    (tools := tmp_path / "bin").mkdir()
    for name, script in {
        "docker": "echo no such image; exit 1",
        "podman": f'[ "$4" = service:1 ] && /bin/cp {archive} "$3"',
    }.items():
        (tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (tools / name).chmod(0o755)
    assert image("service:1", PATH=tools).report["image"]["tag"] == "docker.io/library/service:1"
    assert "docker says: no such image" in image("other:1", PATH=tools).refusal()
    assert "skopeo is not installed" in image("containers-storage:service:1", PATH=tools).refusal()
    assert "absent.tar does not exist" in image("absent.tar", PATH=tools).refusal()


def test_damaged_archives_are_refused_or_read(parts, tmp_path):
    """Seeded: cut short, or with bytes changed."""
    layout = Layout(tmp_path / "layout").add([parts["cuda"], parts["ort"]], PIP_PATH)
    dice = random.Random(1)
    for archive in (layout.copy("docker-archive", "a.tar"), layout.copy("oci-archive", "b.tar")):
        whole = archive.read_bytes()
        archive.write_bytes(whole[: len(whole) // 2])
        assert "cannot read" in image(archive).refusal()
        for _ in range(60):
            damaged = bytearray(whole)
            for place in dice.sample([i for i, byte in enumerate(whole[::7]) if byte], 3):
                damaged[7 * place] = dice.randrange(256)
            archive.write_bytes(damaged)
            result = image(archive)
            assert result.refusal() if result.status == 2 else result.report["command"] == "image"


def test_folders_that_nest_too_deep(tmp_path):
    assert "256 deep" in image(write_layer({"a/" * 300 + "x": b""}, tmp_path / "deep.tar")).refusal()


def test_a_saved_audit_is_judged_again(service, tmp_path):
    result = service({"x.a": 2 * MB}, LD_LIBRARY_PATH="")
    (tmp_path / "r.json").write_text(result.stdout)
    assert whereran("report", tmp_path / "r.json", "--rejudge", "--json").report == result.report


@pytest.mark.full
def test_buildahs_image_of_the_real_wheels(tmp_path):
    policy = tmp_path / "policy.json"
    policy.write_text(json.dumps({"default": [{"type": "insecureAcceptAnything"}]}))
    env = os.environ | {"CONTAINERS_HELPER_BINARY_DIR": str(TOOLS.parent / "lib/podman"), "TMPDIR": str(tmp_path)}

    def buildah(*words):
        storage = ["--root", tmp_path / "store", "--runroot", tmp_path / "run", "--storage-driver", "vfs"]
        trust = ["--signature-policy", policy] if words[0] in ("from", "commit") else []
        return subprocess.check_output(
            [TOOLS / "buildah", *storage, words[0], *trust, *words[1:]], env=env, text=True
        ).strip()

    (site,) = (DEV / "pip-cuda13/lib").glob("python3*/site-packages")
    cublas = site / "nvidia/cu13/lib/libcublas.so.13"
    container = buildah("from", "scratch")
    for inside, source in (SYSTEM | {SITE: site, "usr/local/cuda/lib64/libcublas.so.13": cublas}).items():
        buildah("copy", "--quiet", container, source.resolve(), f"/{inside}")
    buildah("config", "--env", f"LD_LIBRARY_PATH={PIP_PATH['LD_LIBRARY_PATH']}", container)
    buildah("commit", "--quiet", "--rm", container, f"docker-archive:{tmp_path}/image.tar:service:1")
    layout = tmp_path / "packed"
    subprocess.run(
        [
            TOOLS / "skopeo",
            "--insecure-policy",
            "copy",
            "--quiet",
            "--dest-compress-format",
            "zstd",
            f"docker-archive:{tmp_path}/image.tar",
            f"oci:{layout}",
        ],
        check=True,
    )
    plain, packed = (image(target, "--driver", "580", "--sm", "90") for target in (tmp_path / "image.tar", layout))
    assert (plain.status, plain.codes, list(savings(plain).values())) == (
        0,
        ["image-duplicate-libraries"],
        [cublas.stat().st_size],
    )
    assert packed.report["image"]["runtimes"] == plain.report["image"]["runtimes"]
