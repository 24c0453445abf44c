"""Tags with a student, or with its ONNX export. Neither needs torch, transformers or spaCy."""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import in_characters, in_tokens, tokens_touching
from wiser_ext.documents.parts import by_tokens
from wiser_ext.documents.readers.sections import build_reader
from wiser_ext.documents.terms.concepts import Concepts
from wiser_ext.documents.tokens.tokenizers import as_documents
from wiser_ext.documents.values.declared import ValueTypes
from wiser_ext.sequences.chain import Chain, Floats, Ints, offsets_of
from wiser_ext.sequences.decoding import Decoded
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.spans import Span, without_overlaps
from wiser_ext.taggers.inference.base import BaseTagger, tagged_by
from wiser_ext.taggers.students.abbreviations import with_abbreviations
from wiser_ext.taggers.students.inputs import Inputs
from wiser_ext.taggers.students.kernels import decode
from wiser_ext.taggers.students.student import Student
from wiser_ext.taggers.students.tokenizer import TOKEN, StudentTokenizer

STUDENT_GRAPH = "student.onnx"
_TOKENS_PER_BATCH = 10_000


class StudentTagger(BaseTagger):
    is_quick = True

    def __init__(self, path: Path) -> None:
        self.student = student = Student.load(path)
        settings = student.settings
        # Version 1 keeps no more of its teacher's reader than the names of types.
        section = settings["reader"] if "reader" in settings else {"type_map": settings["type_map"]}
        reader = build_reader(section, "dataset_reader")
        teachers = reader.tokenizer if "tokenizer" in section else None
        reader.tokenizer = StudentTokenizer(
            settings["language"], settings["stop_words"], teachers, reads_one_case="reader" in settings
        )
        super().__init__(reader)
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
        found = zip(given, own, self._tagged(own, marginals), strict=True)
        return [tagged if cut is one else _on_tokens_of(one, tagged) for one, cut, tagged in found]

    def _tagged(self, documents: list[Document], marginals: bool) -> Iterator[Document]:
        """Other cores run the network on a batch while Python makes the next."""
        batches, threads = (
            list(by_tokens(documents, _TOKENS_PER_BATCH)),
            os.environ.get("OMP_NUM_THREADS", ""),
        )
        with ThreadPoolExecutor(max(int(threads), 1) if threads.isdecimal() else os.cpu_count()) as pool:
            each = map if len(batches) == 1 else pool.map
            results = each(self._decoded, map(self.student.lexicon.inputs, batches))
            for batch, (path, confidences, chain) in zip(batches, results, strict=True):
                found = Decoded(self.tag_set, path, offsets_of([len(one.tokens) for one in batch]))
                parts = iter(tagged_by(chain, self.tag_set) if marginals and chain.num_tokens else [])
                own = found.by_sequence(confidences[found.starts].tolist())
                for one, spans, shares in zip(batch, found.spans(), own, strict=True):
                    sentences = itertools.islice(parts, len(one.sentence_starts)) if marginals else ()
                    posteriors = [part.posterior for part in sentences if part.posterior]
                    posterior = Posterior.joined(self.tag_set.tags, posteriors) if marginals else None
                    if self.student.settings.get("abbreviations") and "(" in one.text:
                        spans, shares = _with_abbreviations(one, spans, shares)
                    yield one.replace(
                        predicted_spans=spans, predicted_confidences=shares, posterior=posterior
                    )

    def _decoded(self, inputs: Inputs) -> tuple[Ints, Floats, Chain]:
        scores, transitions = self._scores(inputs).astype(float), self.student.transitions
        scores[inputs.offsets[:-1]] += np.where(self.tag_set.allowed_starts, 0, -np.inf)
        chain = Chain(scores, transitions[None], np.zeros(len(scores), np.int64), inputs.offsets)
        path, confidences = decode(scores, transitions, inputs.offsets)
        return path, confidences, chain

    def _scores(self, inputs: Inputs) -> np.ndarray:
        return self.student.scores(inputs)


class OnnxStudentTagger(StudentTagger):
    """ONNX Runtime runs the network, on sentences of one length at a time."""

    def __init__(self, path: Path) -> None:
        from wiser_ext.taggers.inference.onnx_tagger import open_session

        super().__init__(path)
        self._session = open_session(path.with_name(STUDENT_GRAPH))
        self.files.append(path.with_name(STUDENT_GRAPH))

    def _scores(self, inputs: Inputs) -> np.ndarray:
        vectors, lengths = self.student.vectors(inputs), np.diff(inputs.offsets)
        scores = np.zeros((len(inputs.words), len(self.tag_set)), np.float32)
        for length in np.unique(lengths).tolist():
            tokens = np.arange(length)[:, None] + inputs.offsets[:-1][lengths == length]
            feed = {"vectors": vectors[inputs.words[tokens]], "flags": inputs.flags[tokens]}
            scores[tokens] = self._session.run(None, feed)[0]
        return scores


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
    ranges = in_characters(tagged, tagged.predicted_spans)
    spans, confidences = _on_tokens(dict(zip(ranges, tagged.predicted_confidences, strict=True)), document)
    posterior = tagged.posterior
    if posterior is not None and tagged.tokens:
        last = len(tagged.tokens) - 1
        firsts = [
            min(tokens_touching(tagged.token_offsets, *bounds)[0], last) for bounds in document.token_offsets
        ]
        posterior = Posterior.independent(posterior.labels, posterior.unary[firsts])
    return document.replace(
        predicted_spans=spans,
        predicted_confidences=confidences,
        posterior=posterior,
    )
