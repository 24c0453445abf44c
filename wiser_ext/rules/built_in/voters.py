"""Rules that pass on the spans of another tagger, or of people."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from wiser_ext.core.config.bounds import Probability
from wiser_ext.core.errors import DataError
from wiser_ext.documents.document import UNASKED
from wiser_ext.documents.encoders.service import Encoder, Vectors
from wiser_ext.documents.mentions import in_tokens
from wiser_ext.documents.parts import bounds_without_spaces, key_of
from wiser_ext.documents.readers import read_documents
from wiser_ext.documents.tokens.tokenizers import load_pipeline
from wiser_ext.rules.base import Rule, TaggingRule
from wiser_ext.rules.built_in.encoded import EncoderRule
from wiser_ext.rules.instance import Instance
from wiser_ext.sequences.spans import OUTSIDE, Span, spans_from_tags, without_overlaps


class _Voter(TaggingRule):
    """With a `type_map`, only the types in it are voted for, under their new names."""

    def __init__(self, name: str, type_map: dict[str, str] | None, helper: bool) -> None:
        super().__init__(name, helper)
        self._type_map = type_map

    def _votes(self, spans: Iterable[Span]) -> Iterator[Span]:
        for span in spans:
            if self._type_map is None or span.label in self._type_map:
                yield span._replace(label=(self._type_map or {}).get(span.label, span.label))


@Rule.register("spacy_tagger")
class SpacyVoter(_Voter):
    """Votes for the entities that a spaCy pipeline finds in the text.

    Args:
        name: The rule's name in tables and configs.
        pipeline: Its name or folder.
        type_map: If given, only these types are voted for, under their new names.
        helper: Cast no vote, and only let later rules read the output.

    Examples:
        >>> rule = SpacyVoter("spacy", "en_core_web_sm", {"GPE": "Place"})
        >>> apply_rules([rule], ["She moved to France."])[0].tag_votes[rule.name]
        [Span(start=3, end=4, label='Place')]
    """

    def __init__(
        self, name: str, pipeline: str, type_map: dict[str, str] | None = None, helper: bool = False
    ) -> None:
        super().__init__(name, type_map, helper)
        self._nlp = load_pipeline(pipeline)

    def apply_instance(self, instance: Instance) -> Iterator[Span]:
        entities = (Span(e.start_char, e.end_char, e.label_) for e in self._nlp(instance.text).ents)
        return self._votes(in_tokens(entities, list(instance.offsets)))


@Rule.register("huggingface_tagger")
class HuggingFaceVoter(EncoderRule, _Voter):
    """Votes for the spans of a token-classification model.

    Args:
        name: The rule's name in tables and configs.
        model_name: A folder, or a model's name on the Hugging Face hub.
        type_map: If given, only these types are voted for, under their new names.
        min_confidence: Every word of a span needs this probability.
        helper: Cast no vote, and only let later rules read the output.

    Examples:
        >>> rule = HuggingFaceVoter("bert", "dslim/bert-base-NER", {"LOC": "Place"})
        >>> apply_rules([rule], ["France"])[0].tag_votes[rule.name]
        [Span(start=0, end=1, label='Place')]
    """

    def __init__(
        self,
        name: str,
        model_name: str,
        type_map: dict[str, str] | None = None,
        min_confidence: Probability = 0.0,
        helper: bool = False,
    ) -> None:
        super().__init__(name, type_map, helper)
        self._encoder = Encoder(model_name, first_piece_only=True, is_tagger=True)
        self._min_confidence = min_confidence

    def apply_instance(self, instance: Instance) -> Iterator[Span]:
        logits, config = self._summary_of(instance), self._encoder.config_and_tokenizer[0]
        confidences = 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)
        spans = spans_from_tags([config.id2label[tag] for tag in logits.argmax(axis=1).tolist()])
        return self._votes(s for s in spans if confidences[s.start : s.end].min() >= self._min_confidence)

    def _summary(self, instance: Instance, vectors: Vectors) -> np.ndarray:
        return vectors.astype(np.float32)

    def _settings(self) -> list[object]:
        return [self._encoder.identity(), self._type_map, self._min_confidence]


@Rule.register("partial_labels")
class PartialLabels(_Voter):
    """Votes for the gold spans of a file, on the training documents with the same text. Spaces do not matter.

    Its votes overrule those of all other rules.

    Args:
        name: The rule's name in tables and configs.
        path: A file with gold, in any format.
        completely: Its documents are labelled completely, so their other tokens get a vote for O.
        type_map: If given, only these types are voted for, under their new names.
        helper: Cast no vote, and only let later rules read the output.
        format: The file's reader, if it is not detected.

    Examples:
        >>> write_documents([Document("1", ["Take", "aspirin"], spans=[Span(1, 2, "Drug")])], "gold.jsonl")
        >>> rule = PartialLabels("known", "gold.jsonl")
        >>> apply_rules([rule], ["Take aspirin"])[0].tag_votes[rule.name]
        [Span(start=1, end=2, label='Drug')]
    """

    _votes_on_new_text = False
    _is_trusted = True

    def __init__(
        self,
        name: str,
        path: str,
        completely: bool = False,
        type_map: dict[str, str] | None = None,
        helper: bool = False,
        format: str | None = None,
    ) -> None:
        super().__init__(name, type_map, helper)
        self._completely = completely
        self._spans: dict[str, list[Span]] = {}  # Counted in characters other than spaces.
        for document in read_documents(path, format):
            if document.spans is not None:
                bounds = bounds_without_spaces(document.tokens)
                spans = [Span(bounds[start], bounds[end], label) for start, end, label in document.spans]
                self._spans.setdefault(key_of(document.tokens), []).extend(spans)
        if not self._spans:
            raise DataError(f"{path} has no gold. Give its documents 'spans'.")

    def apply_instance(self, instance: Instance) -> Iterator[Span]:
        text = key_of(instance.words)
        # Labels of other documents would pass for the rules' success on dev or test.
        if text not in self._spans or not instance._is_training:
            if self._completely:
                instance._leave_unanswered(0, len(instance), UNASKED)
            return
        offsets = list(itertools.pairwise(bounds_without_spaces(instance.words)))
        spans = without_overlaps(self._votes(in_tokens(self._spans[text], offsets)))
        yield from spans
        if self._completely:
            gaps = zip([0, *(s.end for s in spans)], [*(s.start for s in spans), len(instance)], strict=True)
            yield from (Span(start, end, OUTSIDE) for start, end in gaps if start < end)
