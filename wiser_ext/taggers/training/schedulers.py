"""Learning-rate schedules. Each is a function of the run's progress, so a checkpoint needs no more."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from wiser_ext.core.config.bounds import BelowOne, Count, Index, Weight
from wiser_ext.core.config.registry import Registrable


class Progress(NamedTuple):
    step: int  # The update about to be made, from 1.
    total_steps: int
    epoch: int
    scores: list[float]  # The validation metric after each epoch so far, signed so that higher is better.


class LearningRateScheduler(Registrable):
    def rate(self, base: float, progress: Progress) -> float:
        raise NotImplementedError


@LearningRateScheduler.register("constant")
class Constant(LearningRateScheduler):
    def rate(self, base: float, progress: Progress) -> float:
        return base


@LearningRateScheduler.register("constant_with_warmup")
@dataclass
class ConstantWithWarmup(LearningRateScheduler):
    num_warmup_steps: Count

    def rate(self, base: float, progress: Progress) -> float:
        return base * min(progress.step / self.num_warmup_steps, 1)


@LearningRateScheduler.register("polynomial_decay")
@dataclass
class PolynomialDecay(LearningRateScheduler):
    warmup_steps: Index = 0
    power: Weight = 1.0
    end_learning_rate: Weight = 0.0

    def rate(self, base: float, progress: Progress) -> float:
        if progress.step < self.warmup_steps:
            return base * progress.step / self.warmup_steps
        left = max(progress.total_steps - progress.step, 0) / max(progress.total_steps - self.warmup_steps, 1)
        return self.end_learning_rate + (base - self.end_learning_rate) * left**self.power


@LearningRateScheduler.register("linear_with_warmup")
class LinearWithWarmup(PolynomialDecay):
    def __init__(self, warmup_steps: Index = 100) -> None:
        super().__init__(warmup_steps)


@LearningRateScheduler.register("slanted_triangular")
@dataclass
class SlantedTriangular(LearningRateScheduler):
    """Howard and Ruder (2018): up for `cut_frac` of the run, then down to 1 / `ratio` of the peak."""

    cut_frac: BelowOne = 0.1
    ratio: Count = 32

    def rate(self, base: float, progress: Progress) -> float:
        cut = int(progress.total_steps * self.cut_frac)
        rising = progress.step < cut
        height = progress.step / cut if rising else 1 - (progress.step - cut) / (progress.total_steps - cut)
        return base * (1 + height * (self.ratio - 1)) / self.ratio


@LearningRateScheduler.register("step")
@dataclass
class Step(LearningRateScheduler):
    step_size: Count
    gamma: Weight = 0.1

    def rate(self, base: float, progress: Progress) -> float:
        return base * self.gamma ** (progress.epoch // self.step_size)


@LearningRateScheduler.register("exponential")
class Exponential(Step):
    def __init__(self, gamma: Weight = 0.1) -> None:
        super().__init__(1, gamma)


@LearningRateScheduler.register("multi_step")
@dataclass
class MultiStep(LearningRateScheduler):
    milestones: list[Index]
    gamma: Weight = 0.1

    def rate(self, base: float, progress: Progress) -> float:
        return base * self.gamma ** sum(progress.epoch >= milestone for milestone in self.milestones)


@LearningRateScheduler.register("reduce_on_plateau")
@dataclass
class ReduceOnPlateau(LearningRateScheduler):
    """The direction comes from the sign of `validation_metric`, so `mode` changes nothing."""

    mode: Literal["min", "max"] = "max"
    factor: BelowOne = 0.1
    patience: Index = 10
    threshold: Weight = 1e-4
    cooldown: Index = 0
    min_lr: Weight = 0.0

    def rate(self, base: float, progress: Progress) -> float:
        rate = base
        to_beat = -math.inf
        stalled = 0  # Epochs since the last gain.
        cooling = 0  # Epochs that are left before stalling counts again.
        for score in progress.scores:
            stalled += 1
            if score > to_beat:
                to_beat = score + abs(score) * self.threshold
                stalled = 0
            if cooling:
                cooling -= 1
                stalled = 0
            if stalled > self.patience:
                rate *= self.factor
                stalled = 0
                cooling = self.cooldown
        return max(rate, min(self.min_lr, base))
