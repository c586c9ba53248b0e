"""Writes the fuzzers' first inputs. Usage: seeds.py FOLDER"""

import json
import sys
from pathlib import Path

import numpy as np

TESTS = Path(__file__).parents[1]
sys.path.insert(0, str(TESTS))

from catalogue import everything, own_operators  # noqa: E402


def text(*parts):
    return b"".join(len(part).to_bytes(8, "little") + part for part in parts)


def main(folder):
    stored = TESTS / "formats" / "v1"
    key = text(b"kernel", b"k")
    binary = text(b"code", b"k", b"k") + b"".join(n.to_bytes(8, "little") for n in (1, 0, 8))
    cases = {case.op: case for cases in everything.functor_cases() for case in cases}
    requests = everything.requests_of([case] for case in cases.values())
    requests += everything.path_requests()
    requests += [
        {
            "op": "add",
            "inputs": [
                {"dtype": ["f16", "i8"], "shape": [[1], [2, 3]], "random": {"low": 1, "high": 5}},
                2,
            ],
        },
        {
            "op": "cast",
            "inputs": [[[1, "nan"], [2.5, True]]],
            "attrs": {"dtype": "u8"},
            "outputs": [{"in_place": 0}],
        },
    ]
    requests += [
        {
            "version": 1,
            "define": own_operators.AXPY,
            "op": "my.axpy",
            "inputs": [[1.0] * 4] * 2,
            "attrs": {"a": 2},
        },
        {
            "version": 1,
            "define": own_operators.HISTOGRAM,
            "op": "my.histogram",
            "inputs": [{"dtype": "u8", "shape": [2, 9]}],
        },
    ]
    model = json.loads((stored / "model" / "model.json").read_text())
    for tensor in model["inputs"].values():
        tensor.pop("file", None)
        tensor.pop("tensor", None)
    requests.append({key: model[key] for key in ("lengths", "inputs", "ops", "outputs")})
    expressions = ["ceil_div(a, bb) * -2 % 0x7", "a <= 3 && !bb ? size(x) << 2 : min(a, 1) | 5"]
    seeds = {
        "expression": [bytes(range(16)) + each.encode() for each in expressions],
        "entry": [text(key, binary), next(stored.rglob("*.kiln")).read_bytes()],
        "bundle": [text(key, key, binary), (stored / "kernels.bundle").read_bytes()],
        "request": [
            (stored / "record.jsonl").read_bytes(),
            *(json.dumps(each).encode() for each in requests),
        ],
        "npy": [],
        "safetensors": [each.read_bytes() for each in (stored / "model").glob("*.safetensors*")],
    }
    for reader, inputs in seeds.items():
        (folder / reader).mkdir(parents=True, exist_ok=True)
        for number, content in enumerate(inputs):
            (folder / reader / f"seed{number}").write_bytes(content)
    for number, array in enumerate(
        [np.zeros((2, 3), ">f4", order="F"), np.zeros((), bool), np.zeros(0)]
    ):
        np.save(folder / "npy" / f"seed{number}", array)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
