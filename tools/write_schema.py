"""Prints docs/request.schema.json, from the operators' rows. Usage: write_schema.py KILN"""

import json
import subprocess
import sys
from typing import Any

Schema = dict[str, Any]


def ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def any_of(*schemas: Schema) -> Schema:
    return {"anyOf": list(schemas)}


def list_of(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def one_or_more(item: Schema) -> Schema:
    return any_of(item, list_of(item))


def object_of(members: Schema) -> Schema:
    return {"type": "object", "additionalProperties": members}


def record(members: dict[str, Schema], *required: str) -> Schema:
    """A member that is null counts as absent."""
    properties = {
        name: schema if name in required else any_of(schema, {"type": "null"})
        for name, schema in members.items()
    }
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


TEXT: Schema = {"type": "string"}
INTEGER: Schema = {"type": "integer"}
#: An integer, or the name of one in `lengths`.
LENGTH: Schema = {"type": ["integer", "string"]}
RANGE = list_of(INTEGER) | {"minItems": 2, "maxItems": 2}
LAYOUT = {"dtype": TEXT, "strides": list_of(LENGTH), "align": INTEGER}
SHARED = {
    "id": {},
    "define": one_or_more(any_of(TEXT, ref("definition"))),
    "lengths": object_of(any_of(INTEGER, RANGE)),
    "outputs": list_of(any_of(TEXT, ref("output"))),
    "tuning": object_of(any_of(TEXT, INTEGER)),
}
#: By the type that `kiln ops --json` gives.
ATTRIBUTES = {
    "number": any_of(ref("number"), LENGTH),
    "element": ref("element"),
    "integer": LENGTH,
    "flag": {"enum": [True, False, 0, 1]},
    "list": any_of(LENGTH, list_of(LENGTH)),
    "dtype": TEXT,
    "word": TEXT,
    "text": TEXT,
}


def rule_for(op: Schema) -> Schema:
    required = [each["name"] for each in op["attributes"] if each["required"]]
    attributes = record(
        {each["name"]: ref(f"{each['type']}_attribute") for each in op["attributes"]}, *required
    )
    return {
        "if": {"properties": {"op": {"const": op["name"]}}},
        "then": {
            "properties": {
                "attrs": attributes | ({} if required else {"type": ["object", "null"]})
            },
            "required": ["attrs"] * bool(required),
        },
    }


def users_operator() -> Schema:
    expression = LENGTH
    #: One that is not UTF-8 is a list of its bytes.
    source = any_of(TEXT, list_of(INTEGER))
    tensor = {"name": TEXT, "dtype": TEXT, "shape": list_of(expression)}
    output = record(tensor | {"initial": any_of(ref("element"), TEXT)}, *tensor)
    members = dict.fromkeys(["name", "summary", "file", "kernel"], TEXT) | {
        "source": source,
        "headers": object_of(source),
        "include_dirs": list_of(TEXT),
        "options": list_of(source),
        "half_types": {"enum": ["kiln", "cuda"]},
        "inputs": list_of(record(tensor, *tensor)),
        "outputs": one_or_more(output),
        "dtypes": object_of(one_or_more(TEXT)),
        "attrs": object_of(any_of(ref("element"), TEXT, {"type": "null"})),
        "tune": object_of(one_or_more({"type": ["integer", "boolean"]})),
        "restrictions": list_of(expression),
        "grid": one_or_more(expression),
        "block": one_or_more(expression),
        "shared_bytes": expression,
        "arguments": list_of(any_of(TEXT, ref("element"))),
    }
    return record(members, "name", "kernel", "outputs", "grid", "block", "arguments")


def definitions(table: list[Schema]) -> dict[str, Schema]:
    operand = any_of(ref("data"), ref("tensor"))
    return {
        "number": any_of({"type": "number"}, {"enum": ["nan", "inf", "-inf"]}),
        "element": any_of(ref("number"), {"type": "boolean"}),
        "data": any_of(ref("element"), list_of(ref("data"))),
        "random": record({"seed": INTEGER, "low": ref("number"), "high": ref("number")}),
        "tensor": record(
            LAYOUT
            | {
                "shape": list_of(LENGTH) | {"maxItems": 8},
                "data": ref("data"),
                "file": TEXT,
                "tensor": TEXT,
                "random": ref("random"),
                "constant": {"type": "boolean"},
                "state": TEXT,
            }
        ),
        "output": record(LAYOUT | {"name": TEXT, "file": TEXT, "in_place": any_of(TEXT, INTEGER)}),
        "definition": users_operator(),
        "one": record(SHARED | {"op": TEXT, "inputs": list_of(operand), "attrs": {}}, "op")
        | ref("call"),
        "step": record(
            {
                "op": TEXT,
                "inputs": list_of(any_of(TEXT, operand)),
                "attrs": {},
                "outputs": list_of(TEXT),
            },
            "op",
            "outputs",
        )
        | ref("call"),
        "several": record(
            SHARED
            | {
                "format": {"const": "kiln model"},
                "version": {"const": 1},
                "inputs": object_of(operand),
                "ops": list_of(ref("step")) | {"minItems": 1},
            },
            "ops",
        ),
        "model": record(
            {key: SHARED[key] for key in ("id", "lengths", "tuning")}
            | {
                "model": TEXT,
                "inputs": object_of(operand),
                "outputs": list_of(record({"name": TEXT, "file": TEXT}, "name", "file")),
            },
            "model",
        ),
        **{f"{name}_attribute": schema for name, schema in ATTRIBUTES.items()},
        "call": {
            "properties": {
                "op": any_of({"enum": [op["name"] for op in table]}, {"pattern": r"\."})
            },
            "allOf": [ref(f"op_{op['name']}") for op in table],
        },
        **{f"op_{op['name']}": rule_for(op) for op in table},
    }


def main() -> None:
    table = json.loads(subprocess.check_output([sys.argv[1], "ops", "--json"]))
    head = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A Kiln request",
        "oneOf": [ref("one"), ref("several"), ref("model")],
    }
    # A definition to a line, so that a change of one operator is a change of one line.
    lines = [
        f"  {json.dumps(name)}: {json.dumps(schema)}" for name, schema in definitions(table).items()
    ]
    print(json.dumps(head).removesuffix("}") + ', "$defs": {', ",\n".join(lines), "}}", sep="\n")


if __name__ == "__main__":
    main()
