"""Prints docs/reference.md, from the operator table. Usage: write_reference.py build/bin/kiln"""

import json
import subprocess
import sys
from typing import Any

Entry = dict[str, Any]

HEAD = """# Operator reference

Written by `tools/write_reference.py` from `kiln ops`. [The rules](operators.md) apply to all.

An input with `?` may be left out, and one with `...` may repeat. A bold attribute is required, and
`=` gives a default. The gradient is [the operator's `_backward`](operators.md#gradients).

| Operator | Attributes | Result | Dtypes | Gradient |
|---|---|---|---|---|"""


def attribute(rule: Entry) -> str:
    if "choices" in rule:
        others = [choice for choice in rule["choices"] if choice != rule["default"]]
        return f"{rule['name']}={rule['default']} (or {', '.join(others)})"
    if "default" in rule:
        return f"{rule['name']}={json.dumps(rule['default']).strip(chr(34))}"
    return f"**{rule['name']}**" if rule["required"] else str(rule["name"])


def dtypes(op: Entry) -> str:
    kinds = {"bool": "bool", "int32": "integers", "float32": "floats"}
    taken = [kind for dtype, kind in kinds.items() if dtype in op["dtypes"]]
    return "all" if len(taken) == len(kinds) else ", ".join(taken)


def gradient(op: Entry, backward: Entry | None) -> str:
    if backward is None:
        return ""
    extras = backward["inputs"][1 + len(op["inputs"]) :]
    extras += [rule["name"] for rule in backward["attributes"][len(op["attributes"]) :]]
    return ", ".join(["yes", *(f"`{extra}`" for extra in extras)])


def main() -> None:
    table = {
        op["name"]: op for op in json.loads(subprocess.check_output([sys.argv[1], "ops", "--json"]))
    }
    print(HEAD)
    for name, op in table.items():
        if not name.endswith("_backward"):
            cells = [
                f"`{name}({', '.join(op['inputs'])})`",
                ", ".join(map(attribute, op["attributes"])),
                op["summary"],
                dtypes(op),
                gradient(op, table.get(f"{name}_backward")),
            ]
            print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
