"""Embedders, encoders and taggers. Importing this package registers the stock ones."""

from wiser_ext.models import crf_tagger, gazetteer, rule_votes, softmax_tagger, transformer  # noqa: F401
from wiser_ext.models.embedders import TokenEmbedder
from wiser_ext.models.encoders import Seq2SeqEncoder, Seq2VecEncoder
from wiser_ext.models.model import Model

__all__ = ["Model", "Seq2SeqEncoder", "Seq2VecEncoder", "TokenEmbedder"]
