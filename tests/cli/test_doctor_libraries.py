"""Libraries and packages, with the real CUDA and TensorRT providers and the real loader. Each fix is then followed."""

import os
import shlex
import shutil

import pytest

from scripts.places import DEV
from tests.cli.machines import Venv, make_library
from tests.cli.networks import perceptron, sandwich

CPU_WHEEL = next((DEV / "python/lib").glob("python3*/site-packages"))


def pip(venv, words):
    return f"`{shlex.quote(str(venv.python))} -m pip {words}`"


def assert_ready(result):
    assert (result.judgement, result.codes) == (("accelerated", "full", 0), [])


def test_all_missing_libraries_are_listed_at_once_lazy_ones_too(machine, venv):
    result = machine.with_nvidia().doctor(venv.folder)
    assert (result.status, result.codes) == (1, ["library-missing"])
    missing = {library["name"]: library["on_demand"] for library in result.session["libraries"] if not library["path"]}
    assert missing == dict.fromkeys(
        ["libcublasLt.so.13", "libcublas.so.13", "libcurand.so.10", "libcudart.so.13"], False
    ) | dict.fromkeys(["libcudnn.so.9", "libcufft.so.12"], True)
    wheels = (
        "nvidia-cublas==13.* nvidia-curand==10.* nvidia-cuda-runtime==13.* nvidia-cudnn-cu13==9.* nvidia-cufft==12.*"
    )
    assert pip(venv, "install " + shlex.join(wheels.split())) in result.finding("library-missing")


def test_check_gives_the_same_findings(machine, venv, save):
    doctor = machine.doctor(venv.folder)
    check = machine.run("check", save(perceptron()), "--runtime", venv.folder, "--json")
    assert (check.judgement, check.codes) == (
        ("fallback", "none", 1),
        ["library-missing", "driver-missing", "cpu-only"],
    )
    assert check.report["findings"][:2] == doctor.report["findings"]
    assert "libcublasLt.so.13: cannot open shared object file" in check.finding("library-missing")


def test_another_major_version_has_two_ways_out(machine, venv):
    machine.with_nvidia().set(LD_LIBRARY_PATH=f"{venv.add_cuda(machine.folder / 'cuda', 12)}:{venv.add_cudnn()}")
    result = machine.doctor(venv.folder)
    assert result.codes == ["library-version-mismatch"]
    text = result.finding("library-version-mismatch")
    assert f"found {machine.folder}/cuda/libcublasLt.so.12" in text
    assert "'nvidia-cublas==13.*'" in text
    assert pip(venv, "install 'onnxruntime-gpu>=1.19,<1.27'") in text


def test_cuda_11s_runtime_is_another_version_though_its_name_has_two_numbers(machine, venv):
    make_library(machine.folder / "cuda/libcudart.so.11.0")
    result = machine.with_nvidia().set(LD_LIBRARY_PATH=machine.folder / "cuda").doctor(venv.folder)
    assert "an ONNX Runtime built for CUDA 11" in result.finding("library-version-mismatch")
    assert "libcudart" not in result.finding("library-missing")


def test_pips_libraries_need_a_path_or_a_preload(machine, venv):
    venv.add_cuda()
    cudnn = venv.add_cudnn()
    result = machine.with_nvidia().doctor(venv.folder)
    assert result.codes == ["library-not-on-path"]
    text = result.finding("library-not-on-path")
    assert f"in {cudnn}, from pip" in text
    assert "the provider loads (verified in a worker)" in text
    assert "`--preload ort`" in text
    assert_ready(machine.doctor(venv.folder, "--preload", "ort"))
    assert_ready(machine.follow(text).doctor(venv.folder))


def test_a_toolkit_that_the_loader_does_not_search(machine, venv):
    venv.add_cuda(machine.path("/usr/local/cuda-13.0/lib64"))
    text = (
        machine.with_nvidia().set(LD_LIBRARY_PATH=venv.add_cudnn()).doctor(venv.folder).finding("library-not-on-path")
    )
    assert "in /usr/local/cuda-13.0/lib64, from a toolkit" in text
    assert "--preload" not in text
    assert_ready(machine.follow(text).doctor(venv.folder))


def test_a_path_that_does_not_help_is_not_called_verified(machine, venv):
    venv.add_cudnn()
    folder = venv.add_cuda()
    make_library(folder / "libabsent.so")
    make_library(folder / "libcurand.so.10", flags=["--no-as-needed", folder / "libabsent.so"])
    (folder / "libabsent.so").unlink()
    result = machine.with_nvidia().doctor(venv.folder)
    assert result.codes == ["library-missing", "library-not-on-path"]
    assert "libabsent.so" in result.finding("library-missing")
    assert "was tried, and is not enough" in result.finding("library-not-on-path")


def test_without_cudnn_the_session_starts_and_doctor_still_objects(machine, venv):
    result = machine.with_nvidia().set(LD_LIBRARY_PATH=venv.add_cuda()).doctor(venv.folder)
    assert (result.session["active"], result.codes) == (["cuda", "cpu"], ["library-missing"])
    assert (result.session["verdict"], result.status) == ("unproven", 1)
    assert "on demand, for convolution" in result.finding("library-missing")


def test_without_cudnn_a_convolution_fails_for_that_cause(machine, venv, save):
    model = save(sandwich("b = Conv(a, w)", "1, 2, 4, 4", w=(2, 2, 1, 1)))
    result = (
        machine.with_nvidia()
        .set(LD_LIBRARY_PATH=venv.add_cuda())
        .run("check", model, "--runtime", venv.folder, "--json")
    )
    assert (result.status, result.codes[:2]) == (1, ["library-missing", "run-failed"])
    assert "cuDNN is unavailable" in result.finding("run-failed")


def test_a_library_that_few_operators_need_is_a_warning(machine, whole_venv):
    (whole_venv.packages / "nvidia/cu13/lib/libcufft.so.12").unlink()
    result = machine.with_nvidia().doctor(whole_venv.folder)
    assert (result.status, result.codes) == (0, ["library-missing"])


def test_a_damaged_copy_that_wins(machine, whole_venv):
    path = whole_venv.packages / "nvidia/cu13/lib/libcublas.so.13"
    path.write_text("version https://git-lfs.github.com/spec/v1\n" * 3)
    text = machine.with_nvidia().doctor(whole_venv.folder).finding("library-missing")
    assert f"{path} is damaged: it is not an ELF file" in text
    assert "invalid ELF header" in text


def test_one_version_linked_to_anothers_name(machine, whole_venv):
    path = whole_venv.packages / "nvidia/cu13/lib/libcudart.so.13"
    path.unlink()
    make_library(path.with_name("libcudart.so.12"))
    path.symlink_to("libcudart.so.12")
    text = machine.with_nvidia().doctor(whole_venv.folder).finding("library-version-mismatch")
    assert f"{path} wins, by LD_LIBRARY_PATH, and lacks libcudart.so.13" in text


def test_a_part_of_cudnn_from_another_installation(machine, venv):
    venv.add_cuda()
    venv.add_cudnn()
    make_library(machine.folder / "old/libcudnn_heuristic.so.9.1.0", "libcudnn_heuristic.so.9")
    result = machine.with_nvidia().set(LD_LIBRARY_PATH=machine.folder / "old").doctor(venv.folder, "--preload", "ort")
    assert (result.status, result.codes) == (1, ["cudnn-mixed"])
    assert "old/libcudnn_heuristic.so.9 (9.1.0), by LD_LIBRARY_PATH" in result.finding("cudnn-mixed")
    assert_ready(machine.follow(result.finding("cudnn-mixed")).doctor(venv.folder, "--preload", "ort"))


def test_tensorrt_alone_is_blamed_when_cuda_works(machine, whole_venv):
    both = ("--provider", "tensorrt", "--provider", "cuda")
    result = machine.with_nvidia().doctor(whole_venv.folder, *both)
    assert (result.session["active"], result.codes) == (["cuda", "cpu"], ["library-missing"])
    assert result.finding("library-missing").startswith("tensorrt needs TensorRT 10")
    assert "'tensorrt-cu13-libs==10.*'" in result.finding("library-missing")
    for name in ("libnvinfer.so.11", "libnvonnxparser.so.11"):
        make_library(whole_venv.packages / "tensorrt_libs" / name)
    assert "built for TensorRT 11" in machine.doctor(whole_venv.folder, *both).finding("library-version-mismatch")


def test_the_cpu_wheel_over_the_gpu_wheel(machine, tmp_path):
    venv = Venv(tmp_path / "env", DEV / "pip-gpu", CPU_WHEEL)
    for flags, effect in [((), "no-accelerator"), (("--provider", "cuda"), "provider-not-built")]:
        result = machine.doctor(venv.folder, *flags)
        assert (result.status, result.codes) == (1, ["package-shadowed", effect])
        assert result.report["findings"][1]["caused_by"] == "package-shadowed"
    fix = (
        f"{pip(venv, 'uninstall -y onnxruntime onnxruntime-gpu')}, then {pip(venv, 'install onnxruntime-gpu==1.32.0')}"
    )
    assert fix in result.finding("package-shadowed")


def test_the_gpu_wheel_over_the_cpu_wheel_works_with_a_warning(machine, whole_venv):
    whole_venv.install(CPU_WHEEL)
    whole_venv.install(DEV / "pip-gpu")
    result = machine.with_nvidia().doctor(whole_venv.folder)
    assert (result.status, result.codes) == (0, ["package-shadowed"])


def test_what_is_left_when_one_of_two_wheels_is_uninstalled(machine, venv):
    for path in [venv.packages / "onnxruntime/__init__.py", *venv.packages.glob("onnxruntime/capi/libonnxruntime.so*")]:
        path.unlink()
    assert pip(venv, "install --force-reinstall --no-deps onnxruntime-gpu") in machine.doctor(venv.folder).refusal()


@pytest.mark.parametrize(
    ("lost", "evidence"),
    [
        ("rest.pth", "numpy"),
        ("onnxruntime/capi/libonnxruntime_providers_cuda.so", "lost its libonnxruntime_providers_cuda"),
    ],
)
def test_a_package_that_is_not_whole(machine, whole_venv, lost, evidence):
    (whole_venv.packages / lost).unlink()
    result = machine.with_nvidia().doctor(whole_venv.folder)
    assert (result.status, result.codes[0]) == (1, "package-broken")
    assert evidence in result.finding("package-broken")


def test_a_wheel_that_has_lost_a_file_must_be_forced(machine, whole_venv):
    (whole_venv.packages / "nvidia/cudnn/lib/libcudnn_cnn.so.9").unlink()
    text = machine.with_nvidia().doctor(whole_venv.folder).finding("library-missing")
    assert pip(whole_venv, "install --force-reinstall 'nvidia-cudnn-cu13==9.*'") in text


def test_what_decides_the_build_comes_before_its_libraries(machine, venv):
    result = machine.with_card("amd").doctor(venv.folder)
    assert result.codes == ["driver-missing", "library-missing"]
    assert "for AMD's GPU" in result.finding("driver-missing")
    assert machine.with_nvidia("535.183.01").doctor(venv.folder).codes == ["driver-too-old", "library-missing"]


def test_a_part_that_only_a_later_cudnn_has_is_no_mixture(machine, whole_venv):
    make_library(machine.path("/usr/lib/libcudnn_engines_tensor_ir.so.9.29.0"), "libcudnn_engines_tensor_ir.so.9")
    assert_ready(machine.with_nvidia().doctor(whole_venv.folder))


@pytest.mark.full
def test_a_real_cudnn_for_another_cuda(machine, venv):
    (real,) = DEV.glob("pip-cuda12/lib/*/*/nvidia/cudnn/lib")
    shutil.copytree(real, venv.packages / "nvidia/cudnn/lib", copy_function=os.symlink)
    venv.add_cuda()
    result = machine.with_nvidia().doctor(venv.folder, "--preload", "ort")
    assert "this cuDNN is built for CUDA 12, and the provider for CUDA 13" in result.finding("library-version-mismatch")
    assert "uninstall -y nvidia-cudnn-cu12" in result.finding("library-version-mismatch")


def test_an_environment_that_uv_made_gets_uvs_command(machine, venv):
    with (venv.folder / "pyvenv.cfg").open("a") as config:
        config.write("uv = 0.9.0\n")
    assert "`uv pip install --python " in machine.doctor(venv.folder).finding("library-missing")


def test_a_cpu_build_is_a_note_and_beside_a_gpu_a_warning(machine):
    def answer():
        result = machine.doctor(DEV / "python")
        return result.status, [(finding["code"], finding["severity"]) for finding in result.report["findings"]]

    assert answer() == (0, [("no-accelerator", "note")])
    assert machine.doctor(DEV / "python", "--provider", "cpu").codes == []
    machine.with_card("nvidia")
    assert answer() == (0, [("no-accelerator", "warning")])


def test_a_preload_that_cannot_be_done(machine, venv):
    assert "No module named 'torch'" in machine.doctor(venv.folder, "--preload", "torch").refusal()
    assert "has no interpreter" in machine.doctor(DEV / "webgpu", "--preload", "ort").refusal()


@pytest.mark.full
@pytest.mark.parametrize(("name", "preloads"), [("pip-cuda12", ["ort", "torch"]), ("pip-cuda13", ["ort"])])
def test_nvidias_real_wheels(machine, name, preloads):
    result = machine.with_nvidia().doctor(DEV / name)
    assert result.codes == ["library-not-on-path"]
    for preload in preloads:
        assert f"`--preload {preload}`" in result.finding("library-not-on-path")
        assert_ready(machine.doctor(DEV / name, "--preload", preload))
    assert_ready(machine.follow(result.finding("library-not-on-path")).doctor(DEV / name))


@pytest.mark.full
@pytest.mark.parametrize("major", [12, 13])
def test_tensorrts_provider_beside_real_wheels(machine, major):
    result = machine.with_nvidia().doctor(DEV / f"pip-cuda{major}", "--provider", "tensorrt", "--preload", "ort")
    assert result.codes == ["library-missing"]
    assert f"'tensorrt-cu{major}-libs==10.*'" in result.finding("library-missing")


@pytest.mark.full
def test_real_cuda_12_libraries_under_a_cuda_13_build(machine, venv):
    result = machine.with_nvidia().set(LD_LIBRARY_PATH=DEV / "cuda-1.30/lib").doctor(venv.folder)
    libraries, cudnn = (each for each in result.report["findings"] if each["code"] == "library-version-mismatch")
    assert libraries == result.report["findings"][0]
    assert "use an ONNX Runtime built for CUDA 12" in libraries["help"]
    assert cudnn["message"] == "this cuDNN is built for CUDA 12, and the provider for CUDA 13"


@pytest.mark.full
def test_real_cudnns_mixed(machine):
    result = (
        machine.with_nvidia().set(LD_LIBRARY_PATH=DEV / "cuda-1.30/lib").doctor(DEV / "pip-cuda13", "--preload", "ort")
    )
    assert result.codes == ["cudnn-mixed"]


@pytest.mark.full
def test_conda_is_healthy_with_both_of_its_dist_info_folders(machine):
    assert len(list((DEV / "cuda-1.30").glob("lib/python3.??/site-packages/onnxruntime*.dist-info"))) == 2
    assert_ready(machine.with_nvidia().doctor(DEV / "cuda-1.30"))


@pytest.mark.full
def test_conda_gets_condas_command(machine):
    text = machine.with_nvidia().doctor(DEV / "cuda-1.22").finding("library-missing")
    assert (
        f"`conda install -c conda-forge -p {DEV}/cuda-1.22 libcublas=12 libcufft=11 cuda-cudart=12 cudnn=9 cuda-v"
        in text
    )


@pytest.mark.full
def test_a_build_that_crashes_without_a_driver_is_told_why(machine):
    result = machine.set(LD_LIBRARY_PATH=DEV / "cuda-1.30/lib").doctor(DEV / "cuda-1.22")
    assert (result.judgement, result.codes) == (("unproven", "unknown", 1), ["driver-missing", "runtime-crashed"])
