"""A fork with several objectives begins with trials from all along its parent's front."""

import numpy as np

from asktell_service.optimizers.front import ranking
from asktell_service.optimizers.scores import Integers, Scores, tiers

_REPEATED = 8


def best_first(scores: Scores) -> tuple[Integers, int]:
    """An order that begins with the most balanced result, and how many in it to run again."""
    found = tiers(scores.loss, scores.violations)
    order = ranking.best_first(scores.losses, found, len(found))
    top = order[found[order] == found[order[0]]]
    front = top[ranking.depths(scores.losses[top]) == 0]
    balanced = front[ranking.most_balanced_first(scores.losses[front])[0]]
    return np.append(balanced, order[order != balanced]), min(len(front), _REPEATED)
