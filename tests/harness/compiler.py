"""A host compiler that a test can watch and hold up."""

import shutil
import time


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class WatchedCompiler:
    """Notes the process that starts each compile. It runs `prelude` first, and waits while held."""

    def __init__(self, kiln, prelude=""):
        self.log = kiln.folder / "compiles"
        self.gate = kiln.folder / "gate"
        script = kiln.folder / "watched-c++"
        script.write_text(
            f"#!/bin/sh\necho $PPID >>'{self.log}'\n{prelude}\n"
            f"while [ -e '{self.gate}' ]; do sleep 0.02; done\n"
            f"exec {shutil.which('c++')} \"$@\"\n"
        )
        script.chmod(0o755)
        self.log.touch()
        kiln.env |= {"KILN_HOST_COMPILER": str(script), "TMPDIR": str(kiln.folder)}

    def callers(self):
        return [int(line) for line in self.log.read_text().split()]

    def hold(self):
        self.gate.touch()

    def release(self):
        self.gate.unlink()
