"""Runs fix."""

from scripts.places import DEV
from tests.cli.harness import whereran

CUDA = ("--predict", "--runtime", DEV / "pip-gpu")
OLD_CUDA = ("--predict", "--runtime", DEV / "pip-gpu-1.23")
WEBGPU = ("--runtime", DEV / "webgpu", "--runs", "1", "--allow", "software-adapter")


def fix(model, out, *flags, **variables):
    return whereran("fix", model, "--out", out, "--json", *flags, **variables)


def rules_of(result):
    return {rewrite["node"]: rewrite["rule"] for rewrite in result.report["fix"]["rewrites"]}
