"""`run_peer.py PEER FOLDER MODEL...` writes what another tool makes of the Nth model as FOLDER/N-*.onnx.

A result that is the model itself is left out. `onnx` gets the most help: its inliner expands every operator that has a
function body, and its converter tries several opsets.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import onnx
import onnx.inliner
import onnx.version_converter
import onnxscript.optimizer
import onnxsim
import onnxslim

Form = Callable[[onnx.ModelProto], onnx.ModelProto]


def inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    operators = [(node.domain, node.op_type) for node in model.graph.node]
    return onnx.inliner.inline_selected_functions(model, operators, inline_schema_functions=True)


def converter(opset: int) -> Form:
    return lambda model: onnx.version_converter.convert_version(model, opset)


FORMS: dict[str, list[Form]] = {
    "onnxslim": [onnxslim.slim],
    "onnxsim": [lambda model: onnxsim.simplify(model)[0]],
    "onnxscript": [onnxscript.optimizer.optimize],
    "onnx": [inlined, *map(converter, (13, 18, 21, 23))],
}


def write_form(form: Form, model: Path, path: Path) -> None:
    """In a child, so that a tool's crash or exception loses only this result."""
    if (child := os.fork()) != 0:
        os.waitpid(child, 0)
        return
    try:
        result, original = form(onnx.load(model)), onnx.load(model)
        if (result.graph.node, result.opset_import) != (original.graph.node, original.opset_import):
            onnx.save(result, path)
    finally:
        os._exit(0)


if __name__ == "__main__":
    peer, folder, *models = sys.argv[1:]
    for index, name in enumerate(models):
        for number, each in enumerate(FORMS[peer]):
            write_form(each, Path(name), Path(folder, f"{index}-{number}.onnx"))
