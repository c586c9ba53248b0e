"""A pseudo-terminal for a program's standard error, and what a person would see on it."""

import contextlib
import os
import re
import select
import termios


class Terminal:
    def __init__(self, columns=80):
        self.screen, self.device = os.openpty()
        termios.tcsetwinsize(self.device, (24, columns))
        self.written = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.screen)

    def read(self):
        assert select.select([self.screen], [], [], 120)[0], "nothing more came"
        self.written += os.read(self.screen, 4096).decode()

    def wait_for(self, pattern):
        while not re.search(pattern, self.written):
            self.read()

    def last_lines(self):
        """What stays on the screen once the program has ended."""
        os.close(self.device)
        with contextlib.suppress(OSError):  # That is how a terminal ends.
            while True:
                self.read()
        lines = []
        for text in self.written.split("\r\n"):
            line = ""
            for over in text.split("\r"):
                line = over[3:] if over.startswith("\x1b[K") else over + line[len(over) :]
            lines.append(line)
        return lines[:-1] if lines[-1] == "" else lines
