"""Embedders, encoders and taggers. Importing this package registers the built-in ones."""

from wiser_ext.taggers.networks import crf_tagger, gazetteer, rule_votes, softmax_tagger, transformer
from wiser_ext.taggers.networks.embedders import TokenEmbedder
from wiser_ext.taggers.networks.model import Model
from wiser_ext.taggers.networks.sequence_encoders import Seq2SeqEncoder, Seq2VecEncoder
