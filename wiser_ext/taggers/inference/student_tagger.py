"""Tags with a student, or with its ONNX export. Neither needs torch, transformers or spaCy."""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import in_characters, in_tokens, tokens_touching
from wiser_ext.documents.parts import by_tokens
from wiser_ext.documents.readers.sections import build_reader
from wiser_ext.documents.structure import with_spans_replaced
from wiser_ext.documents.terms.concepts import Concepts
from wiser_ext.documents.tokens.tokenizers import as_documents
from wiser_ext.documents.values.declared import ValueTypes
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.held_out import HeldOut
from wiser_ext.sequences.chain import Chain, Floats, Ints, offsets_of
from wiser_ext.sequences.decoding import Decoded
from wiser_ext.sequences.posterior import Posterior, SpanPosterior
from wiser_ext.sequences.spans import Span, without_overlaps
from wiser_ext.sequences.verdict import has_overlaps
from wiser_ext.taggers.inference.base import BaseTagger, tagged_by
from wiser_ext.taggers.students.abbreviations import with_abbreviations
from wiser_ext.taggers.students.inputs import Inputs
from wiser_ext.taggers.students.kernels import decode
from wiser_ext.taggers.students.student import Student
from wiser_ext.taggers.students.tokenizer import TOKEN, StudentTokenizer

STUDENT_GRAPH = "student.onnx"
_TOKENS_PER_BATCH = 10_000


class _Output(NamedTuple):
    """What the network makes of a batch."""

    path: Ints
    confidences: Floats  # Of the span that starts at each token.
    chain: Chain
    states: np.ndarray


class StudentTagger(BaseTagger):
    is_quick = True

    def __init__(self, path: Path, student: Student | None = None) -> None:
        """`student` is one that is still to be saved there."""
        student = student or Student.load(path)
        self.student = student
        settings = student.settings
        # Version 1 keeps no more of its teacher's reader than the names of types.
        section = settings["reader"] if "reader" in settings else {"type_map": settings["type_map"]}
        reader = build_reader(section, "dataset_reader")
        teachers = reader.tokenizer if "tokenizer" in section else None
        reader.tokenizer = StudentTokenizer(
            settings["language"], settings["stop_words"], teachers, reads_one_case="reader" in settings
        )
        super().__init__(reader)
        self.structure = student.structure
        self.held_out = partial(HeldOut.restored, settings.get("held_out"), path)
        self.value_types = ValueTypes.from_json(settings.get("values", {}))
        self.tag_set, self.concepts, self.files = (
            student.tag_set,
            Concepts(student.settings["concepts"]),
            [path],
        )

    def _predict(self, documents: Sequence[Document | str], marginals: bool) -> list[Document]:
        tokenizer, items = (
            self.reader.tokenizer,
            [documents] if isinstance(documents, str) else list(documents),
        )
        given = as_documents(items, tokenizer)
        own = [
            one
            if isinstance(item, str) or TOKEN.findall(one.text) == one.tokens
            else tokenizer.tokenize("", one.text)
            for item, one in zip(items, given, strict=True)
        ]
        results = zip(given, own, self._tagged(own, marginals), strict=True)
        return [
            tagged if cut is document else _on_tokens_of(document, tagged)
            for document, cut, tagged in results
        ]

    def evidence(self, documents: list[Document], marginals: bool = False) -> list[Evidence]:
        """The documents have the student's own tokens."""
        batches = self._batches(documents, marginals, with_states=True)
        return [item for tagged, states in batches for item in _with_states(tagged, states)]

    def _tagged(self, documents: list[Document], marginals: bool) -> Iterator[Document]:
        for tagged, states in self._batches(documents, marginals, with_states=self.structure is not None):
            yield from self.structure.annotate(_with_states(tagged, states)) if self.structure else tagged

    def _batches(
        self, documents: list[Document], marginals: bool, with_states: bool
    ) -> Iterator[tuple[list[Document], np.ndarray]]:
        """Other cores run the network on a batch while Python makes the next."""
        batches = list(by_tokens(documents, _TOKENS_PER_BATCH))
        threads = os.environ.get("OMP_NUM_THREADS", "")
        with ThreadPoolExecutor(max(int(threads), 1) if threads.isdecimal() else os.cpu_count()) as pool:
            each = map if len(batches) == 1 else pool.map
            outputs = each(partial(self._decoded, with_states), map(self.student.lexicon.inputs, batches))
            for batch, output in zip(batches, outputs, strict=True):
                yield list(self._with_spans(batch, output, marginals)), output.states

    def _with_spans(self, batch: list[Document], output: _Output, marginals: bool) -> Iterator[Document]:
        decoded = Decoded(self.tag_set, output.path, offsets_of([len(document.tokens) for document in batch]))
        confidences = decoded.by_sequence(output.confidences[decoded.starts].tolist())
        posteriors = self._posteriors(batch, output.chain) if marginals else itertools.repeat(None)
        for document, spans, shares, posterior in zip(
            batch, decoded.spans(), confidences, posteriors, strict=False
        ):
            if self.student.settings.get("abbreviations") and "(" in document.text:
                spans, shares = _with_abbreviations(document, spans, shares)
            yield document.replace(predicted_spans=spans, predicted_confidences=shares, posterior=posterior)

    def _posteriors(self, batch: list[Document], chain: Chain) -> Iterator[Posterior]:
        tags = self.tag_set.tags
        if chain.num_tokens and not self.keeps_all_pairs:
            unary, continuing = chain.picked_marginals(self.tag_set.continuing_pairs)
            offsets = offsets_of([len(document.tokens) for document in batch]).tolist()
            of_batch = SpanPosterior(tags, unary, continuing[1:])
            yield from itertools.starmap(of_batch.cut, itertools.pairwise(offsets))
            return
        parts = iter(tagged_by(chain, self.tag_set) if chain.num_tokens else [])
        for document in batch:
            sentences = itertools.islice(parts, len(document.sentence_starts))
            yield Posterior.joined(tags, [part.posterior for part in sentences if part.posterior])

    def _decoded(self, with_states: bool, inputs: Inputs) -> _Output:
        scores, states = self._scores(inputs, with_states)
        scores = scores.astype(float)
        scores[inputs.offsets[:-1]] += np.where(self.tag_set.allowed_starts, 0, -np.inf)
        transitions = self.student.transitions
        chain = Chain(scores, transitions[None], np.zeros(len(scores), np.int64), inputs.offsets)
        path, confidences = decode(scores, transitions, inputs.offsets)
        return _Output(path, confidences, chain, states)

    def _scores(self, inputs: Inputs, with_states: bool) -> tuple[np.ndarray, np.ndarray]:
        return self.student.scores(inputs, with_states)


class OnnxStudentTagger(StudentTagger):
    """ONNX Runtime runs the network, on sentences of one length at a time."""

    def __init__(self, path: Path) -> None:
        from wiser_ext.taggers.inference.onnx_tagger import open_session

        super().__init__(path)
        self._session = open_session(path.with_name(STUDENT_GRAPH))
        self.files.append(path.with_name(STUDENT_GRAPH))

    def _scores(self, inputs: Inputs, with_states: bool) -> tuple[np.ndarray, np.ndarray]:
        vectors = self.student.vectors(inputs)
        lengths = np.diff(inputs.offsets)
        scores = np.zeros((len(inputs.words), len(self.tag_set)), np.float32)
        states = np.zeros((len(scores) if with_states else 0, 2 * self.student.hidden_size), np.float32)
        for length in np.unique(lengths).tolist():
            tokens = np.arange(length)[:, None] + inputs.offsets[:-1][lengths == length]
            feed = {"vectors": vectors[inputs.words[tokens]], "flags": inputs.flags[tokens]}
            outputs = self._session.run(None, feed)
            scores[tokens] = outputs[0]
            if with_states:
                states[tokens] = outputs[1]
        return scores, states


def _with_states(documents: Sequence[Document], states: np.ndarray) -> list[Evidence]:
    bounds = offsets_of([len(document.tokens) for document in documents])
    return list(map(Evidence, documents, np.split(states, bounds[1:-1])))


def _with_abbreviations(
    document: Document, spans: list[Span], shares: list[float]
) -> tuple[list[Span], list[float]]:
    found = with_abbreviations(document.text, dict(zip(in_characters(document, spans), shares, strict=True)))
    return _on_tokens(found, document)


def _on_tokens(ranges: Mapping[Span, float], document: Document) -> tuple[list[Span], list[float]]:
    """The spans and their confidences."""
    confidences = {
        span: confidence
        for characters, confidence in ranges.items()
        for span in in_tokens([characters], document.token_offsets)
    }
    spans = without_overlaps(confidences)
    return spans, [confidences[span] for span in spans]


def _on_tokens_of(document: Document, tagged: Document) -> Document:
    """The student reads its own tokens, so that a text has the same spans however it comes."""
    moved = [
        in_tokens([span], document.token_offsets) for span in in_characters(tagged, tagged.predicted_spans)
    ]
    new_spans = [spans[0] if spans else None for spans in moved]
    if not has_overlaps(tagged.predicted_spans or []):  # Two spans may share one of the document's tokens.
        kept = set(without_overlaps(filter(None, new_spans)))
        new_spans = [span if span in kept else None for span in new_spans]
    result = with_spans_replaced(tagged, new_spans)
    posterior = tagged.posterior
    if posterior is not None and tagged.tokens:
        last = len(tagged.tokens) - 1
        firsts = [
            min(tokens_touching(tagged.token_offsets, *bounds)[0], last) for bounds in document.token_offsets
        ]
        posterior = Posterior.independent(posterior.labels, posterior.unary[firsts])
    return document.replace(
        predicted_spans=result.predicted_spans,
        predicted_confidences=result.predicted_confidences,
        predicted_attributes=result.predicted_attributes,
        predicted_relations=result.predicted_relations,
        posterior=posterior,
    )
