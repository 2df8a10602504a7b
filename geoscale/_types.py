"""Type aliases shared by the whole package."""

from collections.abc import Callable
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Complexes: TypeAlias = NDArray[np.complexfloating[Any, Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Booleans: TypeAlias = NDArray[np.bool_]
AnyPath: TypeAlias = str | PathLike[str]

#: A 3-vector inside a kernel. Tuples stay in registers, where small arrays would be allocated.
Vector: TypeAlias = tuple[float, float, float]

#: Called with a few words on the step that is starting.
Progress: TypeAlias = Callable[[str], None]
