import itertools

import onnx
import pytest

pytest.register_assert_rewrite("tests.cli.harness")


@pytest.fixture
def save(tmp_path):
    """Writes a model into the test's folder, and returns its path."""
    numbers = itertools.count()

    def write(model, name=None, **options):
        path = tmp_path / (name or f"model{next(numbers)}.onnx")
        onnx.save(model, path, format="protobuf", **options)
        return path

    return write
