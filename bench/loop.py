"""As loop.cpp, from Python: loop.py MODEL RUNS ROUNDS"""

import sys
import time
from typing import Any

import numpy as np
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options, ["CPUExecutionProvider"])
core = type(session._sess)
feed, runs = {"x": np.ones(1, np.float32)}, int(sys.argv[2])


def nanoseconds(method: Any) -> float:
    core.run = method
    start = time.perf_counter_ns()
    for _ in range(runs):
        session.run(None, feed)
    return (time.perf_counter_ns() - start) / runs


present = vars(core)["run"]
own = getattr(present, "__wrapped__", present)
for _ in range(int(sys.argv[3])):
    print(nanoseconds(present), nanoseconds(own))
