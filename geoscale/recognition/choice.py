"""The set of hypotheses that together explain a scene, with no part of it claimed twice."""

from collections import Counter
from collections.abc import Callable
from typing import Generic, NamedTuple

from geoscale.alignment.challenge import WORTH_SETTLING, Rivalry, challenged_on_models
from geoscale.alignment.verdict.decision import Hypothesis, Known, Ranking, decide
from geoscale.recognition.model import Model

#: Touching objects share a few points. Beyond this share, two hypotheses are of one thing.
_SHARED = 0.3
#: The most untrusted poses that are reported.
_MOST_CANDIDATES = 5


class Choice(NamedTuple, Generic[Known]):
    """Each ranking holds the accounts of one thing. The best supported come first."""

    chosen: list[Ranking[Known]]
    doubtful: list[Ranking[Known]]  #: supported, but with a rival, a decoy or a free motion
    weak: list[Ranking[Known]]

    @property
    def explained(self) -> list[Known]:
        return [each.best.evidence for each in (*self.chosen, *self.doubtful)]


class Chooser(Generic[Known]):
    """Collects hypotheses, and decides anew only on the things that have gained one."""

    def __init__(
        self,
        rivalry: Rivalry[Known],
        shared: Callable[[Known, Known], float],
        model_of: Callable[[Known], Model],
    ) -> None:
        """`shared` is the greater share that either of two claims of what the other does."""
        self._rivalry, self._shared, self.model_of = rivalry, shared, model_of
        self.hypotheses = list[Hypothesis[Known]]()
        self.choice = Choice[Known]([], [], [])
        self._decided: dict[frozenset[Hypothesis[Known]], Ranking[Known]] = {}

    def add(self, hypotheses: list[Hypothesis[Known]]) -> None:
        """Take the best hypothesis, decide between it and the others of that thing, and so on."""
        self.hypotheses += hypotheses
        left = [each for each in self.hypotheses if each.log_odds > WORTH_SETTLING]
        left.sort(key=lambda each: -each.log_odds)
        self.choice = Choice([], [], [])
        while left:
            alike = [left[0], *(each for each in left[1:] if self._overlap(left[0], each))]
            if (key := frozenset(alike)) not in self._decided:
                self._decided[key] = challenged_on_models(alike, self._rivalry)
            ranking = self._decided[key]
            if ranking.is_trusted:
                self.choice.chosen.append(ranking)
            elif ranking.is_ambiguous or ranking.decoy:
                self.choice.doubtful.append(ranking)
            else:
                self.choice.weak.append(ranking)
            best = ranking.best
            left = [each for each in left if each not in key and not self._overlap(best, each)]
        for rankings in self.choice:
            rankings.sort(key=lambda each: -each.best.log_odds)

    def accept(self, hypothesis: Hypothesis[Known]) -> None:
        """Add one that has met its rivals before. It meets them again only beside another."""
        self._decided[frozenset([hypothesis])] = decide([hypothesis])
        self.add([hypothesis])

    def copies(self) -> Counter[Model]:
        return Counter(map(self.model_of, self.choice.explained))

    def unchosen(self) -> list[Ranking[Known]]:
        """The best accounts of other things than those that were found."""
        rankings = [*self.choice.doubtful, *self.choice.weak]
        if not rankings and not self.choice.chosen:
            best = sorted(self.hypotheses, key=lambda each: -each.log_odds)
            rankings = [decide([each]) for each in best[:1]]
        return rankings[:_MOST_CANDIDATES]

    def _overlap(self, first: Hypothesis[Known], second: Hypothesis[Known]) -> bool:
        return self._shared(first.evidence, second.evidence) > _SHARED
