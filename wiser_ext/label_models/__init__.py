"""Votes, and the models that combine them. Importing this package registers the stock ones."""

from wiser_ext.label_models.adaptive import AdaptiveHMM
from wiser_ext.label_models.base import Inference, LabelModel
from wiser_ext.label_models.contextual import ContextualHMM
from wiser_ext.label_models.generative import HMM, LinkedHMM, NaiveBayes
from wiser_ext.label_models.votes import Votes
from wiser_ext.label_models.voting import MajorityVote, UnweightedVote

__all__ = [
    "HMM",
    "AdaptiveHMM",
    "ContextualHMM",
    "Inference",
    "LabelModel",
    "LinkedHMM",
    "MajorityVote",
    "NaiveBayes",
    "UnweightedVote",
    "Votes",
]
