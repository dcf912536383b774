"""Shows a desktop tool's user which provider is active: python examples/status_line.py MODEL"""

import sys

import onnxruntime

import whereran

providers = ["CUDAExecutionProvider", "CPUExecutionProvider"]
session = onnxruntime.InferenceSession(sys.argv[1], providers=providers)

report = whereran.inspect(session, providers=providers)
if report.accelerated:
    print(f"Running on {report.session.device} ({report.session.provider})")
else:
    print(f"Not accelerated: the model {report.session.summary}")
    for finding in report.findings[:1]:
        print(f"Why: {finding.message}\nFix: {finding.help}")
