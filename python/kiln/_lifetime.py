"""What Kiln does when the interpreter forks or ends."""

import atexit
import os

from kiln import _native


class LastAtExit:
    """Any other exit handler may still need Kiln, in any thread. atexit drops its handlers once it
    has run them all, so that is when this one acts."""

    has_run = False
    shut_down = staticmethod(_native.shut_down)

    def __call__(self) -> None:
        self.has_run = True

    def __del__(self) -> None:
        if self.has_run:
            self.shut_down()


def watch() -> None:
    atexit.register(LastAtExit())
    os.register_at_fork(after_in_child=_native.forget_parent)
