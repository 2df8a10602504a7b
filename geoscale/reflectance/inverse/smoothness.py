"""Priors on the difference d between neighbours: Gaussian, L1 and Potts."""

from typing import Any, Literal, TypeAlias, get_args

from geoscale._compiled import inner
from geoscale.errors import InputError

Smoothness: TypeAlias = Literal["gaussian", "l1", "potts"]

#: L1 is rounded below this difference.
_ROUNDED = 0.05
#: A Potts step of this size costs half as much as a large one.
_STEP = 0.5


def number_of(name: str) -> int:
    """What kernels know a prior by."""
    if name not in (names := get_args(Smoothness)):
        raise InputError(f"a prior must be one of {', '.join(names)}, not {name!r}")
    return names.index(name)


def cost_of(kind: int, squares: Any) -> Any:
    """For d². Potts's constant price of any step is approached smoothly, as in Geman–McClure."""
    if kind == 2:
        return squares / (squares + _STEP**2)
    return (squares + _ROUNDED**2) ** 0.5 if kind else squares


def stiffness_of(kind: int, squares: Any) -> Any:
    """The cost's slope over d: the spring that stands for it in a reweighted step."""
    if kind == 2:
        return 2 * _STEP**2 / (squares + _STEP**2) ** 2
    return (squares + _ROUNDED**2) ** -0.5 if kind else 2 + 0 * squares


stiffness_in_kernel = inner(stiffness_of)
