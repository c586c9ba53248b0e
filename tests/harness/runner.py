"""Running cases on a device."""

import numpy as np

from harness.cases import as_request
from harness.dtypes import BFLOAT16


def load(path):
    array = np.load(path)
    return array.view(BFLOAT16) if array.dtype.kind == "V" else array


class Runner:
    def __init__(self, device, services, folder, full):
        self.device = device
        self.services = services
        self.folder = folder
        self.full = full

    def reply(self, request, mode="dynamic"):
        return self.services[mode](request)

    def data(self, op, *inputs, **attrs):
        reply = self.reply({"op": op, "inputs": inputs, "attrs": attrs})
        assert "error" not in reply, reply
        return reply["outputs"][0]["data"]

    def error(self, op, *inputs, **attrs):
        return self.reply({"op": op, "inputs": inputs, "attrs": attrs})["error"]["message"]

    def check(self, cases, modes=("dynamic",)):
        """Runs the cases as one request. Every mode must give the same bits. Returns the stats."""
        request, checks = as_request(cases, self.folder)
        first = None
        for mode in self.services if self.full else modes:
            reply = self.reply(request, mode)
            assert "error" not in reply, f"{cases[0]}: {reply}"
            found = [load(output["file"]) for output in reply["outputs"]]
            for array, (case, expected) in zip(found, checks, strict=True):
                expected.check(array, f"{case} in {mode} mode")
            first = first or found
            for a, b, (case, _) in zip(first, found, checks, strict=True):
                same = (
                    a.tobytes() == b.tobytes()
                    or np.array_equal(a, b, equal_nan=True)
                    and np.isnan(a).any()
                )
                assert same, f"{case}: the modes give different bits"
        return reply["stats"]

    def check_many(self, cases):
        """Many to a request, for speed; under --full, also each alone."""
        for start in range(0, len(cases), 64):
            self.check(cases[start : start + 64])
        for case in cases if self.full else []:
            self.check([case])
