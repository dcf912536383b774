"""Made-up machines. The executable, the loader and ORT are real, and run in a mount namespace whose /dev, /sys,
/etc and /proc/driver the test writes."""

import functools
import json
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from scripts.places import BIN, DEV, ROOT, WHERERAN
from tests.cli.harness import Result

BWRAP = DEV / "sandbox/bin/bwrap"
TOOLS = DEV / "tools/bin"
DRIVER = "580.65.06"
SYSTEM_LIBRARIES = "/usr/lib/x86_64-linux-gnu"
VENDORS = {"nvidia": "0x10de", "amd": "0x1002", "intel": "0x8086"}


@functools.cache
def sandbox_trouble():
    command = [BWRAP, "--unshare-user", "--unshare-uts", "--dev-bind", "/", "/", "true"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stderr


def make_library(path, soname=None, functions=(), version=None, flags=()):
    """Its functions return 0. By default their symbol version is the soname, as NVIDIA's is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    soname = soname or path.name
    script = path.parent / "versions.map"
    script.write_text(f"{version or soname} {{ global: *; }};")
    code = ".text\n" + "".join(f".globl {name}\n.type {name}, @function\n{name}:\n" for name in functions)
    code += "xor %eax, %eax\nret\n"
    compiled = path.parent / "library.o"
    subprocess.run([TOOLS / "x86_64-conda-linux-gnu-as", "-o", compiled], input=code, text=True, check=True)
    flags = ["-shared", "-znoexecstack", f"-soname={soname}", f"--version-script={script}", *flags]
    subprocess.run([TOOLS / "x86_64-conda-linux-gnu-ld", "-o", path, compiled, *flags], check=True)
    compiled.unlink()
    script.unlink()
    if soname != path.name:
        (path.parent / soname).symlink_to(path.name)


@functools.cache
def imports_of(provider):
    """By symbol version. The driver's have none."""
    listing = subprocess.check_output([TOOLS / "x86_64-conda-linux-gnu-nm", "-D", "-u", provider], text=True)
    imports = {}
    for name, version in re.findall(r" U (\w+)(?:@(\S+))?", listing):
        imports.setdefault(version, []).append(name)
    return imports


class Machine:
    def __init__(self, folder):
        if sandbox_trouble():
            pytest.skip(f"mount namespaces are not allowed here: {sandbox_trouble()}")
        self.folder = folder
        self.root = folder / "root"
        self.variables = {"PATH": "/usr/bin:/bin", "HOME": "/home/maria", "USER": "maria"}
        self.put("/etc/os-release", 'PRETTY_NAME="Ubuntu 24.04 LTS"\n')
        self.put("/etc/group", "root:x:0:\nrender:x:992:\n")
        self.cached = []
        self.shows_processes = False

    def path(self, inside):
        return self.root / inside.lstrip("/")

    def put(self, inside, text="", mode=0o666):
        self.path(inside).parent.mkdir(parents=True, exist_ok=True)
        self.path(inside).unlink(missing_ok=True)
        self.path(inside).write_text(text)
        self.path(inside).chmod(mode)
        return self

    def set(self, **variables):
        self.variables |= {name: str(value) for name, value in variables.items()}
        return self

    def with_card(self, vendor):
        for file, text in {"class": "0x030000", "vendor": VENDORS[vendor], "device": "0x1234"}.items():
            self.put(f"/sys/bus/pci/devices/0000:0{len(vendor)}:00.0/{file}", text)
        return self

    def with_render_node(self, vendor, mode=0o666):
        self.put("/sys/class/drm/renderD128/device/vendor", VENDORS[vendor])
        return self.with_card(vendor).put("/dev/dri/renderD128", mode=mode)

    def with_kernel_driver(self, version=DRIVER):
        self.put("/proc/driver/nvidia/version", f"NVRM version: NVIDIA UNIX x86_64 Kernel Module  {version}  Mon\n")
        for node in ("nvidia0", "nvidiactl", "nvidia-uvm"):
            self.put(f"/dev/{node}")
        return self.with_card("nvidia")

    def with_libcuda(self, folder="/usr/local/driver", version=DRIVER, cached=True):
        """The real provider imports more of the driver than the fake has, so it needs a second library for the rest."""
        self.path(folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(BIN / "libcuda.so.fake", self.path(folder) / f"libcuda.so.{version}")
        (self.path(folder) / "libcuda.so.1").symlink_to(f"libcuda.so.{version}")
        self.cached += [folder] if cached else []
        rest = self.folder / "librest_of_driver.so"
        if not rest.exists():
            make_library(rest, functions=driver_imports())
        return self.set(LD_PRELOAD=f"{BIN / 'libfake_cuda_calls.so'}:{rest}")

    def with_nvidia(self, version=DRIVER):
        return self.with_kernel_driver(version).with_libcuda(version=version)

    def in_docker(self):
        return self.put("/.dockerenv").put("/sys/fs/cgroup/cgroup.controllers")

    def in_pod(self):
        return self.set(KUBERNETES_SERVICE_HOST="10.0.0.1")

    def with_vulkan_driver(self, name, library):
        manifest = {"file_format_version": "1.0.0", "ICD": {"library_path": str(library), "api_version": "1.3.0"}}
        return self.put(f"/etc/vulkan/icd.d/{name}.json", json.dumps(manifest))

    def with_lavapipe(self):
        self.set(LD_LIBRARY_PATH=DEV / "vulkan-loader")
        return self.with_vulkan_driver("lvp", DEV / "lavapipe/lib/libvulkan_lvp.so")

    def sandbox(self):
        """Of this machine's own /usr, only the C library's company is there: no GPU library that it may have."""
        command = [BWRAP, "--unshare-user", "--uid", "1000", "--gid", "992", "--unshare-uts", "--hostname", "rig42"]
        command += [
            "--unshare-cgroup-try",
            "--clearenv",
            "--dev",
            "/dev",
            *(["--unshare-pid", "--proc"] if self.shows_processes else ["--bind", "/proc"]),
            "/real-proc",
            "--tmpfs",
            "/tmp",
        ]
        command += ["--symlink", "/real-proc/self", "/proc/self", "--ro-bind", "/proc/cpuinfo", "/proc/cpuinfo"]
        for pid in range(1, 200 if self.shows_processes else 0):
            command += ["--symlink", f"/real-proc/{pid}", f"/proc/{pid}"]
        for library in system_libraries():
            command += ["--ro-bind", library, library]
        for folder in (ROOT, DEV, self.folder):
            command += ["--bind", folder, folder]
        for path in sorted(self.root.rglob("*")):
            inside = f"/{path.relative_to(self.root)}"
            if path.is_symlink():
                command += ["--symlink", path.readlink(), inside]
            elif path.is_file():
                command += ["--bind", path, inside]
        return command

    def run(self, *arguments):
        if self.cached:
            self.put("/etc/ld.so.conf", "\n".join(self.cached))
            subprocess.run([shutil.which("ldconfig", path="/sbin:/usr/sbin"), "-X", "-r", self.root], check=True)
        variables = [word for name, value in self.variables.items() for word in ("--setenv", name, value)]
        command = [*self.sandbox(), *variables, "--chdir", self.folder, WHERERAN, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
        return Result(done.returncode, done.stdout, done.stderr)

    def follow(self, advice):
        """Does what the `export` or `unset` in a finding's help says, through a real shell."""
        (line,) = re.findall(r"`((?:export|unset) .*?)`", advice)
        listing = subprocess.check_output(
            ["bash", "-c", f"{line}; unset LD_PRELOAD; env"], env=self.variables | {"LD_PRELOAD": ""}, text=True
        )
        after = dict(entry.split("=", 1) for entry in listing.splitlines())
        for name in re.findall(r"[A-Z][A-Z_]+", line.partition("=")[0]):
            self.variables.pop(name, None)
            self.variables |= {name: after[name]} if name in after else {}
        return self

    def doctor(self, runtime, *flags):
        return self.run("doctor", "--runtime", runtime, "--json", *flags)


@functools.cache
def driver_imports():
    providers = [*DEV.glob("pip-gpu/*/capi/*_cuda.so"), *DEV.glob("*cuda*/lib/python3*/*/onnxruntime/capi/*_cuda.so")]
    return sorted({name for path in providers for name in imports_of(path)[""] if re.match("cu[A-Z]", name)})


@functools.cache
def system_libraries():
    names = (
        "libc.so.6 libm.so.6 libdl.so.2 librt.so.1 libpthread.so.0 libutil.so.1 libstdc++.so.6 libgcc_s.so.1 libz.so.1"
    )
    folder = next(path for path in (Path(SYSTEM_LIBRARIES), Path("/usr/lib64")) if (path / "libc.so.6").exists())
    return ["/lib64/ld-linux-x86-64.so.2", *(folder / name for name in [*names.split(), "ld-linux-x86-64.so.2"])]


class Venv:
    """A virtual environment whose packages are links to real ones, or stand-ins."""

    def __init__(self, folder, *wheels):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        self.folder = folder
        self.python = folder / "bin/python"
        (self.packages,) = folder.glob("lib/python3*/site-packages")
        (self.packages / "rest.pth").write_text(sysconfig.get_path("purelib"))
        for source in wheels:
            self.install(source)

    def install(self, source):
        """As pip does: over whatever is there."""

        def link(origin, target):
            Path(target).unlink(missing_ok=True)
            Path(target).symlink_to(origin)

        for part in Path(source).glob("onnxruntime*"):
            shutil.copytree(part, self.packages / part.name, copy_function=link, dirs_exist_ok=True)

    def add_cuda(self, folder=None, major=13):
        """Stand-ins with the names, versions and exports that pip's CUDA 13 provider asks for."""
        folder = folder or self.packages / "nvidia/cu13/lib"
        imports = imports_of(DEV / "pip-gpu/onnxruntime/capi/libonnxruntime_providers_cuda.so")
        for name in ("cudart.so.13", "cublas.so.13", "cublasLt.so.13", "curand.so.10", "cufft.so.12", "nvrtc.so.13"):
            soname = f"lib{name}" if major == 13 else f"lib{name}".replace("12", "11").replace("13", "12")
            make_library(folder / soname, functions=imports.get(f"lib{name}", []))
        return folder

    def add_cudnn(self, folder=None, version="9.10.2", exports=None):
        """As in NVIDIA's wheel, the first library has an RPATH, and its parts have a RUNPATH.

        It exports what the provider in the environment `exports` links.
        """
        providers = exports.glob("lib/*/*/onnxruntime/capi/*_cuda.so") if exports else []
        functions = [name for provider in providers for name in imports_of(provider)["libcudnn.so.9"]]
        folder = folder or self.packages / "nvidia/cudnn/lib"
        parts = ["graph", "ops", "cnn", "adv", "engines_precompiled", "engines_runtime_compiled", "heuristic"]
        for name in ["libcudnn", *(f"libcudnn_{part}" for part in parts)]:
            tags = "--disable-new-dtags" if name == "libcudnn" else "--enable-new-dtags"
            make_library(folder / f"{name}.so.9", functions=functions, flags=[tags, "-rpath=$ORIGIN"])
        (folder.parents[2] / f"nvidia_cudnn_cu13-{version}.21.dist-info").mkdir(exist_ok=True)
        return folder
