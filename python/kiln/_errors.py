"""What Kiln raises."""


class Error(Exception):
    """`kind` is invalid_argument, limit, unavailable, compile, device, io or internal."""

    def __init__(self, message: str, kind: str) -> None:
        super().__init__(message, kind)
        self.kind = kind

    def __str__(self) -> str:
        return str(self.args[0])


class CompileError(Error):
    """`log` is the compiler's own output, which also ends the message."""

    def __init__(self, message: str, log: str) -> None:
        super().__init__(message, "compile")
        self.args = message, log
        self.log = log
