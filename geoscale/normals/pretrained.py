"""Loading other people's networks."""

from typing import Any

from geoscale._extras import import_extra
from geoscale._types import AnyPath
from geoscale.errors import InputError


def load_pretrained(kind: str, source: AnyPath, revision: str, option: str) -> Any:
    """A model of some class in `transformers`, quietly. `option` is the one that names a copy."""
    import_extra("torch", "normals")
    transformers = import_extra("transformers", "normals")
    logging = transformers.utils.logging
    shows_bars = logging.is_progress_bar_enabled()
    verbosity = logging.get_verbosity()
    try:
        logging.disable_progress_bar()
        logging.set_verbosity_error()
        model = getattr(transformers, kind).from_pretrained(
            str(source), revision=revision, use_safetensors=True
        )
    except (OSError, RuntimeError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{source} cannot be loaded; name a copy with {option}: {cause}"
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if shows_bars:
            logging.enable_progress_bar()
    return model.eval()
