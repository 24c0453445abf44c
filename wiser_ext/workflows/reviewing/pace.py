"""One bar and one time for a whole job, from the ticks of all its loops."""

import time
from collections.abc import Callable
from typing import Any

from wiser_ext.core.progress import Duration, Tick

_STEPS_TO_JUDGE_BY = 3
# Scoring and saving follow the last step. They are given this share of the steps' time, and these seconds.
_SHARE_FOR_THE_END = 0.05
_SECONDS_FOR_THE_END = 2.0


class Pace:
    """Follows a job. The time that is left is known once training has begun, since its steps are declared."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._last_time = clock()
        self._loop_starts: dict[str, float] = {}
        self._steps = 0
        self._first_step_ended = 0.0
        self._share = 0.0
        self._progress: dict[str, Any] | None = None  # As of the last step of training.

    def after(self, tick: Tick) -> dict[str, Any]:
        """The progress as the page shows it. Its `share` of the whole job never falls."""
        now = self._clock()
        if tick.later is not None:
            self._count_step(tick, tick.total - tick.done + tick.later, now)
        return self._progress or self._before_training(tick, now)

    def _count_step(self, tick: Tick, steps_left: int, now: float) -> None:
        if tick.done == 0:
            return
        self._steps += 1
        if self._steps == 1:  # It is slower than the others, and is not counted.
            self._first_step_ended = now
        if self._steps <= _STEPS_TO_JUDGE_BY:
            return
        # The time between epochs is in it, so that their scoring counts too.
        seconds_a_step = (now - self._first_step_ended) / (self._steps - 1)
        end = _SECONDS_FOR_THE_END + _SHARE_FOR_THE_END * seconds_a_step * (self._steps + steps_left)
        seconds_left = seconds_a_step * steps_left + end
        # What remains of the bar is spread over what remains of the time.
        seconds_since = now - self._last_time
        self._share += (1 - self._share) * seconds_since / (seconds_since + seconds_left)
        self._last_time = now
        if steps_left:
            self._progress = _progress("Training", self._share, seconds_left, "about")
        else:
            self._progress = _progress("Scoring and saving", self._share)

    def _before_training(self, tick: Tick, now: float) -> dict[str, Any]:
        """Nobody knows what follows this loop, so its own time is the least that is left."""
        if tick.done == 0:
            self._loop_starts[tick.description] = now
        if tick.later is not None:
            return _progress("Training", None)
        step = f"{tick.description}: {tick.done:,} of {tick.total:,}"
        seconds = now - self._loop_starts.get(tick.description, now)
        seconds_left = seconds * (tick.total - tick.done) / max(tick.done, 1)
        return _progress(step, None, seconds_left if seconds_left >= 10 else None, "at least")


def _progress(
    step: str, share: float | None, seconds: float | None = None, hedge: str = ""
) -> dict[str, Any]:
    left = None if seconds is None else f"{hedge} {Duration(seconds)}"
    return {"step": step, "share": share, "seconds": seconds, "left": left}
