"""`wiser audit`: the likeliest errors in a task's answers and gold, or in a labelled file."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from wiser_ext.analysis.audit import Change, HiddenGold
from wiser_ext.analysis.audit_folds import suspects_among
from wiser_ext.analysis.findings import check_findings_file, context_of, write_findings
from wiser_ext.answers.file import DEFAULT_FILE, Answers
from wiser_ext.answers.sentences import sentences_alone
from wiser_ext.core.errors import DataError, WiserError
from wiser_ext.core.paths import StrPath, expand_path
from wiser_ext.documents.document import Document
from wiser_ext.documents.encoders.devices import Device, on_device
from wiser_ext.documents.mentions import in_characters
from wiser_ext.documents.output_guard import check_output, replacing
from wiser_ext.documents.parts import parts_of
from wiser_ext.documents.tokens.splitting import with_cuts
from wiser_ext.documents.writers import ending_of
from wiser_ext.documents.writers.tables import TABLE_FORMATS
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.sequences.verdict import Verdict
from wiser_ext.tasks.run import Run
from wiser_ext.tasks.task import Origin, Task
from wiser_ext.workflows.first_reading import encoder_for, read_in_its_language
from wiser_ext.workflows.reviewing.files import Review
from wiser_ext.workflows.reviewing.sentences import Sentences
from wiser_ext.workflows.reviewing.standing import Standing
from wiser_ext.workflows.reviewing.suspects import suspects_in, was_judged

_COLUMNS = ("document", "start", "end", "given", "suggested", "score", "kind", "text", "context")
NO_ENCODER = "none"


class LabelledSentence(NamedTuple):
    sentence: Document  # With its labels as its verdict.
    row: int  # Of its document.
    start: int  # Its first token there.


def audit(
    source: StrPath,
    output_file: StrPath | None = None,
    format: str | None = None,
    *,
    encoder: str | None = None,
    language: str | None = None,
    cuda_device: Device | None = None,
    force: bool = False,
) -> list[dict[str, Any]]:
    """Lists the likeliest errors in labels. Each sentence is judged by a model that has not seen it.

    Args:
        source: A task, or a labelled file or folder of any format.
        output_file: Where to write the list, as JSONL or as a table.
        format: The file's format. The default is to detect it.
        encoder: A transformer's name or folder, or "none". The default is the task's, or that of `init`.
        language: The file's language, such as "de". The default is to detect it.
        cuda_device: The GPU's number, "mps" for Apple's, or -1 for the CPU.
        force: Replace an output file that may hold your own work.

    Returns:
        A record for each suspected error, the likeliest first. `start` and `end` count the characters of its
        `document`, and so do the spans `[start, end, type]` in `given` and `suggested`. `score` estimates
        the chance that the labels are wrong there.

    Examples:
        >>> suspects = audit("data/sample/dev.jsonl", encoder="none")
        >>> suspects[0]["score"] >= suspects[-1]["score"]
        True
    """
    task = Task.at(source)
    if task and (format or language):
        raise WiserError("A task's config names its format and language. Leave out --format and --language.")
    if task is None and expand_path(source).is_dir() and Run(source).command:
        raise WiserError(f"{source} is the folder of a run. Name a task's folder, or a labelled file.")
    check_output(output_file, _files_of(task) if task else [source])
    check_findings_file(output_file)
    with replacing(output_file, "audit", force):
        if task:
            records = _audit_task(task, encoder, cuda_device)
        else:
            with on_device(cuda_device):
                records = _audit_file(source, format, language, encoder)
        if output_file is not None:
            is_table = ending_of(output_file) in TABLE_FORMATS
            write_findings(map(in_words, records) if is_table else records, _COLUMNS, output_file)
    return records


def in_words(record: dict[str, Any]) -> dict[str, Any]:
    """The record with its spans as a person reads them, such as `aspirin (Drug)`."""
    shift = record["start"]
    return record | {
        key: "; ".join(
            f"{record['text'][start - shift : end - shift]} ({name})" for start, end, name in record[key]
        )
        for key in ("given", "suggested")
    }


def labelled_sentences(documents: Sequence[Document]) -> list[LabelledSentence]:
    """The sentences of the documents that have gold. The outermost of their mentions are judged."""
    sentences = []
    for row, document in enumerate(documents):
        if document.spans is None or not document.tokens:
            continue
        spans = document.spans
        verdict = document.verdict or Verdict.complete(spans, len(document.tokens))
        bounds = document.without_breaks_in(spans).sentences()
        # A file's votes and predictions may come from a model that has learned these very labels.
        bare = document.replace(
            verdict=verdict, tag_votes={}, link_votes={}, predicted_spans=None, posterior=None
        )
        for part, (start, end) in zip(parts_of(bare, bounds), bounds, strict=True):
            sentences.append(
                LabelledSentence(part.replace(spans=list(verdict.cut(start, end).spans)), row, start)
            )
    return sentences


def cut_for_gold(document: Document) -> Document:
    """The document in tokens that can express a mention of a part of a word."""
    return with_cuts(document, (bound for span in document.unaligned_spans for bound in span[:2]))


def _audit_file(
    path: StrPath, format: str | None, language: str | None, encoder: str | None
) -> list[dict[str, Any]]:
    documents, language = read_in_its_language(path, format, language)
    documents = _with_labels(documents, path)
    sentences = labelled_sentences(documents)
    if not sentences:
        raise DataError(f"{path} has no labels to audit. Give a file with gold, or a task's folder.")
    hidden = list(map(HiddenGold, documents))
    labelled = [sentence for sentence, _, _ in sentences]
    records = []
    for number, change, score in suspects_among(labelled, _named(encoder or encoder_for(language))):
        _, row, start = sentences[number]
        if not hidden[row].explains(change.shifted(start)):
            records.append(_record(documents[row], change.shifted(start), score))
    return records


def _audit_task(task: Task, encoder: str | None, device: Device | None) -> list[dict[str, Any]]:
    review = Review(task.folder, None)
    sentences = Sentences(review.labels_to_show, with_gold=True)
    sentences.new_names = review.schema_file.read(sentences.model.tag_set.entity_types).new_names
    standing = Standing(sentences)
    standing.tell(review.answers.current)
    with on_device(review.device if device is None else device):
        suspects = suspects_in(sentences, standing.located, _named(encoder) if encoder else review.encoder)
    suspects = [suspect for suspect in suspects if not was_judged(suspect, sentences, standing.located)]
    rows = sorted({suspect.sentence.row for suspect in suspects})
    documents = {row: sentences.stored_document(row) for row in rows}
    return [
        _record(documents[sentence.row], change.shifted(sentence.start), score)
        for sentence, change, score in suspects
    ]


def _files_of(task: Task) -> list[StrPath]:
    text = Origin(task.config_file).as_written().get("train_data_path")
    return [*task.own_files, *([text] if isinstance(text, str) else [])]


def _named(encoder: str) -> SentenceEncoder | None:
    return None if encoder.lower() == NO_ENCODER else SentenceEncoder({"model_name": encoder})


def _with_labels(documents: Sequence[Document], path: StrPath) -> list[Document]:
    """A file of answers gives those that are in force. A file with no gold gives its predictions."""
    has_answers = any("answer_id" in document.metadata for document in documents)
    if (file := expand_path(path)).is_file() and (has_answers or file.name == DEFAULT_FILE):
        located = Answers(file).locate([], {})
        return [answered.sentence for answered in sentences_alone(located, located.lost)]
    if all(document.spans is None for document in documents):
        return [document.replace(spans=document.predicted_spans) for document in documents]
    return list(map(cut_for_gold, documents))


def _record(document: Document, change: Change, score: float) -> dict[str, Any]:
    """The change counts the document's tokens."""
    start = document.token_offsets[change.start][0]
    end = document.token_offsets[change.end - 1][1]
    return {
        "document": document.id,
        "start": start,
        "end": end,
        "given": list(map(list, in_characters(document, change.given))),
        "suggested": list(map(list, in_characters(document, change.suggested))),
        "score": score,
        "kind": change.kind,
        "text": document.text[start:end],
        "context": context_of(document.text, start, end),
    }
