"""Runs the code that tune and prebuild print."""

import subprocess
import sys

import numpy as np

from scripts.places import DEV, WEBGPU_LIBRARY
from tests.cli.watching import variables

COMPILER = [DEV / "tools/bin/x86_64-conda-linux-gnu-g++", "-std=c++17", "-Wall", "-Werror"]
COMPILER += ["-isystem", DEV / "tools/include/onnxruntime/core/session"]
# Both drivers feed x, of 2x32, with each of these values in turn, and print the sum of the first output.
VALUES = (1, 2, 3, 1)

PYTHON_DRIVER = f"""
import numpy as np
for value in {VALUES}:
    print(run({{"x": np.full((32, 2), value, np.float32).T}})[0].sum())
"""

CPP_DRIVER = """
#include <cstdio>
#include <cstdlib>
#include <numeric>
int main() {
  Ort::Env env;
  Model model(env);
  for (const float value : {1, 2, 3, 1}) {
    const int64_t shape[] = {2, 32};
    std::vector<Ort::Value> inputs;
    inputs.push_back(Ort::Value::CreateTensor<float>(Ort::AllocatorWithDefaultOptions(), shape, 2));
    std::fill_n(inputs[0].GetTensorMutableData<float>(), 64, value);
    const auto outputs = model.run(inputs);
    const float* y = outputs[0].GetTensorData<float>();
    std::printf("%f\\n", std::accumulate(y, y + 64, 0.0));
  }
  std::fflush(stdout);
  std::_Exit(0);
}
"""


def sums(command, **more):
    done = subprocess.run(command, env=variables(**more), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return [float(line) for line in done.stdout.split()]


def python_sums(code, wheels):
    return sums([sys.executable, "-c", code + PYTHON_DRIVER], wheels=wheels)


def cpp_sums(code, folder, library=WEBGPU_LIBRARY):
    (folder / "pasted.cpp").write_text(code + CPP_DRIVER)
    (folder / "lib").mkdir()
    for file in library.parent.glob("lib*.so*"):
        (folder / "lib" / file.name).symlink_to(file)
    if not (folder / "lib/libonnxruntime.so.1").exists():
        (folder / "lib/libonnxruntime.so.1").symlink_to(library)
    link = [library, f"-Wl,-rpath,{folder / 'lib'},--allow-shlib-undefined"]
    subprocess.run([*COMPILER, folder / "pasted.cpp", "-o", folder / "pasted", *link], check=True)
    return sums([folder / "pasted"])


def expected_sums(model, after=lambda y: y):
    """Of a perceptron, worked out from its weights."""
    up, down = (np.frombuffer(weight.raw_data, np.float32).reshape(32, 32) for weight in model.graph.initializer)
    return [after(np.maximum(np.full((2, 32), value) @ up, 0) @ down).sum() for value in VALUES]
