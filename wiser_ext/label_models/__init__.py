"""The models that combine votes. Importing this package registers the built-in ones."""

from wiser_ext.label_models.adaptive import AdaptiveHMM
from wiser_ext.label_models.base import Inference, LabelModel
from wiser_ext.label_models.generative import HMM, LinkedHMM, NaiveBayes
from wiser_ext.label_models.votes.dense import Votes
from wiser_ext.label_models.voting import MajorityVote, UnweightedVote
