"""Optional dependencies."""

from importlib import import_module
from typing import Any

from geoscale.errors import MissingExtraError


def import_extra(module: str, extra: str) -> Any:
    """Import a module, or say which extra brings it."""
    try:
        return import_module(module)
    except (ImportError, OSError) as error:
        raise MissingExtraError(
            f"this needs {module}, which cannot be imported ({error}); "
            f"pip install 'geoscale[{extra}]' adds it"
        ) from error
