"""Prints docs/reference.md, from the operators' rows. Usage: write_reference.py build/bin/kiln"""

import itertools
import json
import subprocess
import sys
from typing import Any

Entry = dict[str, Any]

HEAD = """# Operator reference

`./dev docs` writes this page from `kiln ops`. [The rules](operators.md) apply to every operator.

- An input with `?` may be left out, and one with `...` may repeat.
- A bold attribute is required, and `=` gives a default.
- Error is [the bound](operators.md#error-bounds) on a float32 or float64 result, in units in the
  last place (ulp).
- Gradient is filled in where the operator has [a `_backward`](operators.md#gradients). It gives
  that one's bound, and any input or attribute that it adds."""

COLUMNS = """| Operator | Attributes | Result | Dtypes | Error | Gradient |
|---|---|---|---|---|---|"""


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
    usual = "all" if len(taken) == len(kinds) else ", ".join(taken)
    return usual + (", and float8" if "float8_e5m2" in op["dtypes"] else "")


def error(op: Entry) -> str:
    ulps, note = op["error"]["ulps"], op["error"]["note"]
    return (f"{ulps} ulp" if ulps else "Exact") + (f", {note}" if note else "")


def gradient(op: Entry, backward: Entry) -> str:
    extras = backward["inputs"][1 + len(op["inputs"]) :]
    extras += [rule["name"] for rule in backward["attributes"][len(op["attributes"]) :]]
    return "; ".join([error(backward), *(f"`{extra}`" for extra in extras)])


def main() -> None:
    rows = {
        op["name"]: op for op in json.loads(subprocess.check_output([sys.argv[1], "ops", "--json"]))
    }
    forward = [op for op in rows.values() if "gradient_of" not in op]
    print(HEAD)
    for group, members in itertools.groupby(forward, lambda op: op["group"]):
        print(f"\n## {group.capitalize()}\n\n{COLUMNS}")
        for op in members:
            cells = [
                f"`{op['name']}({', '.join(op['inputs'])})`",
                ", ".join(map(attribute, op["attributes"])),
                op["summary"],
                dtypes(op),
                error(op),
                gradient(op, rows[op["gradient"]]) if "gradient" in op else "",
            ]
            print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
