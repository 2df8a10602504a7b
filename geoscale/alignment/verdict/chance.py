"""What chance reaches on the scans at hand.

On a sensor that it never met, the verifier still orders poses well, but its level moves. Nearly all
the poses that a search verifies are wrong, so they are decoys, as in a search of a database: a pose
is believed by how far it stands above them.
"""

from collections.abc import Sequence

from geoscale.alignment.verdict import verifier

#: The decoys' level is the log-odds of the pose at this place from the top, counted from 0, or at
#: the upper quartile of more. Those above may be the right pose and its near misses.
_PLACE = 5
#: A search with fewer poses than this ended early, and tells no level.
_FEWEST = 8
#: The level at which the verifier's odds stand as they are.
USUAL_LEVEL = -6.0
#: The level counts between these limits. Higher poses are rivals, and go to the comparator. A
#: lower limit lets more look-alikes through.
LEVELS = -12.0, -3.0


def decoy_place(count: int) -> int | None:
    """The place, among so many poses from the best down, of the one that gives the level."""
    return max(_PLACE, count // 4) if count >= _FEWEST else None


def chance_among(log_odds: Sequence[float]) -> float:
    """The `chance` for `decide`, from the log-odds of all the poses of a search."""
    if (place := decoy_place(len(log_odds))) is None:
        return 0.0
    level = min(max(sorted(log_odds, reverse=True)[place], LEVELS[0]), LEVELS[1])
    return verifier.fitted().per_decoy_level * (level - USUAL_LEVEL)
