"""The errors that geoscale raises."""


class InputError(ValueError):
    """An array, file or option cannot be used. The message names the cause."""


class RefusedError(RuntimeError):
    """The answer of a refused result was asked for. The message gives the reason."""
