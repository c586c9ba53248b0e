"""Running cases on a device."""

import numpy as np

from harness.cases import as_request
from harness.dtypes import BFLOAT16
from harness.interpreter import array_of


def load(path, dtype=BFLOAT16):
    """`dtype` is that of elements that the file leaves unnamed."""
    array = np.load(path)
    return array.view(dtype) if array.dtype.kind == "V" else array


def bits_of(array):
    """Every NaN counts as one and the same."""
    return np.where(array == array, array, np.array(np.nan).astype(array.dtype)).tobytes()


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

    def results(self, request):
        """The outputs of a request that holds its data. Both modes must give the same bits."""
        replies = [self.reply(request, mode) for mode in self.services]
        for reply in replies:
            assert "error" not in reply, reply
        for a, b in zip(*(reply["outputs"] for reply in replies), strict=True):
            same = bits_of(array_of(a)) == bits_of(array_of(b))
            assert same, f"{a['name']}: the modes give different bits"
        return [array_of(output) for output in replies[0]["outputs"]]

    def check_in(self, mode, cases):
        """Runs the cases as one request. Returns each output with its case, and the stats."""
        request, checks = as_request(cases, self.folder)
        assert checks, "no case expects anything"
        reply = self.reply(request, mode)
        assert "error" not in reply, f"{cases[0]}: {reply}"
        results = []
        for output, (case, expected) in zip(reply["outputs"], checks, strict=True):
            results.append((case, load(output["file"], output["dtype"])))
            expected.check(results[-1][1], f"{case} in {mode} mode")
        return results, reply["stats"]

    def check(self, cases, modes=("dynamic",)):
        """In these modes, if the oracle settles every bit. If it leaves room, or under --full, in
        both, and they must give the same bits. Returns the stats."""
        loose = any(each and each.is_loose() for case in cases for each in case.expected)
        first, *others = self.services if loose or self.full else modes
        results, stats = self.check_in(first, cases)
        for mode in others:
            for (case, a), (_, b) in zip(results, self.check_in(mode, cases)[0], strict=True):
                assert bits_of(a) == bits_of(b), f"{case}: the modes give different bits"
        return stats

    def check_many(self, cases):
        """Many to a request, for speed; under --full, also each alone."""
        for start in range(0, len(cases), 64):
            self.check(cases[start : start + 64])
        for case in cases if self.full else []:
            self.check([case])
