"""The structure of a room: which way is up, its floor and walls, and what stands in it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
