"""The `kiln` command, which lies in the package. Its processes compile a plan's kernels too."""

import os
import signal
import sys

from kiln import _native

# An editable install leaves this file in the source tree, but not the extension.
PROGRAM = os.path.join(os.path.dirname(_native.__file__), "kiln")


def find() -> None:
    _native.set_installed_command(os.fsencode(PROGRAM if os.access(PROGRAM, os.X_OK) else ""))


def main() -> None:
    """What the installer's script calls."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which the command inherits.
    os.execv(PROGRAM, [PROGRAM, *sys.argv[1:]])
