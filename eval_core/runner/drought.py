"""A spell in which trials are throttled and none finishes: how long to pause, and when to give up."""

import math
import random

from eval_core.llm.pace import PATIENCE_SECONDS
from eval_core.llm.turnstile import now

# What a provider is given if it has shown no sign of answering at all.
FIRST_SECONDS = 6
FEWEST_TRIES = 4
# Trials that differ by this much in length were not all refused at their first call.
TELLING_SECONDS = 2

SHORTEST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 8


class Drought:
    """Trials that ran side by side are one of its `tries`."""

    def __init__(self, has_answered: bool) -> None:
        self.tries = 0
        self.is_hopeless = False
        self.longest_trial = 0.0
        self._shortest_trial = math.inf
        self._has_answered = has_answered
        self._began = now()

    def note_trial(self, seconds: float) -> None:
        self._shortest_trial = min(self._shortest_trial, seconds)
        self.longest_trial = max(self.longest_trial, seconds)
        self._has_answered |= self.longest_trial - self._shortest_trial > TELLING_SECONDS
        patience = PATIENCE_SECONDS if self._has_answered else FIRST_SECONDS
        self.is_hopeless |= self.tries >= FEWEST_TRIES and now() - self._began > patience

    def pause(self, asked: float) -> float:
        """It may exceed Retry-After, which says when one call will pass, and not a whole trial's."""
        ours = min(max((now() - self._began) / 2, SHORTEST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS)
        return max(asked, ours * 0.8) + random.uniform(0, ours * 0.2)
