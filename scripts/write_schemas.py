"""Write the onnx package's operator schemas for the build, which embeds them. src/rewrite/schemas.cpp reads the file.

It is a protobuf message. Its field numbers are the constants of that source file.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

from onnx import TensorProto, defs


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    payload = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def type_bits(names: Iterable[str]) -> int:
    """One bit for each element type of a plain tensor."""
    elements = [name.removeprefix("tensor(").removesuffix(")") for name in names if name.startswith("tensor(")]
    return sum(1 << TensorProto.DataType.Value(element.upper()) for element in set(elements))


def parameter(formal: defs.OpSchema.FormalParameter) -> bytes:
    option = int(formal.option)  # type: ignore[call-overload]
    return field(1, formal.type_str) + field(2, option) + field(3, type_bits(formal.types))


def attribute(own: defs.OpSchema.Attribute) -> bytes:
    default = field(3, own.default_value.SerializeToString()) if own.default_value.name else b""
    return field(1, own.name) + field(2, own.required) + default


def schema(own: defs.OpSchema) -> bytes:
    parts = [field(1, own.name), field(2, own.since_version), field(3, own.deprecated)]
    parts += [field(4, parameter(formal)) for formal in own.inputs]
    parts += [field(5, parameter(formal)) for formal in own.outputs]
    parts += [field(6, attribute(own.attributes[name])) for name in sorted(own.attributes)]
    parts.append(field(8, own.has_function or own.has_context_dependent_function))  # type: ignore[attr-defined]
    if own.has_function:  # type: ignore[attr-defined]
        body = own.function_body
        body.ClearField("doc_string")
        parts.append(field(7, body.SerializeToString()))
    return b"".join(parts)


def main() -> None:
    schemas = [own for own in defs.get_all_schemas_with_history() if not own.domain]
    schemas.sort(key=lambda own: (own.name, own.since_version))
    Path(sys.argv[1]).write_bytes(b"".join(field(1, schema(own)) for own in schemas))


if __name__ == "__main__":
    main()
