"""The errors that geoscale raises."""


class InputError(ValueError):
    """An array, file or option cannot be used. The message names the cause."""


class RefusedError(RuntimeError):
    """The answer of a refused result was asked for. The message gives the reason."""


class MissingExtraError(ImportError):
    """An optional dependency is needed. The message gives the command that adds it."""
