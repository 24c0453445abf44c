"""`wiser agreement`: how well the annotators of a task or of a file agree."""

import dataclasses
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from wiser_ext.analysis.agreement import measure_agreement, unsettled_places
from wiser_ext.answers.answer import Answer
from wiser_ext.answers.differences import has_colleagues
from wiser_ext.answers.file import DEFAULT_FILE, Answers
from wiser_ext.answers.gold_claims import completed_gold, gold_claims_on
from wiser_ext.answers.in_force import Claim
from wiser_ext.answers.letters import Letters, characters_of
from wiser_ext.answers.located import Located, Search
from wiser_ext.core.errors import DataError, WiserError, counted
from wiser_ext.core.json_stream import whole
from wiser_ext.core.paths import StrPath
from wiser_ext.core.storage import write_json
from wiser_ext.documents.annotators import cut_for_all_marks, marks_by_annotator
from wiser_ext.documents.document import Document
from wiser_ext.documents.output_guard import check_output, replacing
from wiser_ext.documents.readers import read_documents
from wiser_ext.documents.readers.source import find_source
from wiser_ext.documents.writers import check_ending
from wiser_ext.tasks.task import Task
from wiser_ext.workflows.answered_text import AnsweredText

logger = logging.getLogger(__name__)

_CONTEXT_CHARACTERS = 40


class _Passage(NamedTuple):
    document: Document
    letters: Letters
    claims: list[Claim]


def agreement(
    source: StrPath, *, format: str | None = None, output_file: StrPath | None = None, force: bool = False
) -> dict[str, Any]:
    """Measures how well annotators agree. Two people are compared on the text and types that both checked.

    Args:
        source: A task, a file that names its annotators, or a folder with a file or subfolder for each.
        format: The file's format. The default is to detect it.
        output_file: A JSON file for the result.
        force: Replace a file that may hold your own work.

    Returns:
        Scores under `overall`, and for each of `types`, `annotators` and `pairs`: the span `f1` with its 95%
        interval from `low` to `high`, and the number of `spans`. On the types of tokens, `overall` has
        Krippendorff's `alpha` and each pair Cohen's `kappa`. `kinds` has the kinds of disagreement with
        `examples`, and `unsettled` every place that is still open. A place has its `document`, `start` and
        `end` in characters, and each annotator's `marks` as `[start, end, type, text]`.

        If people have answered them, `attributes` has the `share` of equal choices and `alpha` for each, and
        `relations` has scores `overall` and for its `types`. Both count the spans that two people share. A
        place then has each annotator's `attributes` for each mark, and `relations` as `[head, tail, type]`.

    Examples:
        >>> marks = {"ana": [[0, 4, "PER"], [9, 12, "PER"]], "ben": [[0, 4, "PER"]]}
        >>> both = Document("1", ["Ilse", "met", "Odo"], spans=[], metadata={"wiser_annotators": marks})
        >>> write_documents([both], "both.jsonl")
        >>> round(agreement("both.jsonl")["overall"]["f1"], 2)
        0.67
    """
    task = Task.at(source)
    if task and format:
        raise WiserError("A task's config names its format. Leave out --format.")
    check_output(output_file, task.own_files if task else [source])
    if output_file is not None:
        check_ending(output_file, ["json"])
    with replacing(output_file, "agreement", force):
        passages = _in_task(task) if task else _in_file(source, format)
        result = _measured([passage for passage in passages if has_colleagues(passage.claims)])
        if not result["pairs"]:
            raise DataError(
                f"In {source}, no two annotators have checked the same text for the same type. "
                "Let each person answer with `wiser review DIR --annotator NAME`, "
                "or give an export that names its annotators."
            )
        if output_file is not None:
            write_json(Path(output_file), result)
    return result


def _measured(passages: Sequence[_Passage]) -> dict[str, Any]:
    claimed = [(passage.letters, passage.claims) for passage in passages]
    result = measure_agreement(claimed)
    for kind in result["kinds"]:
        kind["examples"] = [_in_characters(place, passages[place["row"]]) for place in kind["examples"]]
    unsettled = [_in_characters(place, passages[place["row"]]) for place in unsettled_places(claimed)]
    return result | {"unsettled": unsettled}


def _in_characters(place: dict[str, Any], passage: _Passage) -> dict[str, Any]:
    document, letters, _ = passage

    def quoted(first_letter: int, last_letter: int, label: str) -> list[Any]:
        start, end = characters_of(document, letters, first_letter, last_letter)
        return [start, end, label, document.text[start:end]]

    start, end = characters_of(document, letters, place["start"], place["end"])
    context = document.text[max(start - _CONTEXT_CHARACTERS, 0) : end + _CONTEXT_CHARACTERS]
    result: dict[str, Any] = {
        "document": document.id,
        "start": start,
        "end": end,
        "text": document.text[start:end],
        "context": " ".join(context.split()),
        "marks": {name: [quoted(*mark) for mark in marks] for name, marks in place["marks"].items()},
    }
    if "attributes" in place:
        result["attributes"] = place["attributes"]
    if "relations" in place:
        result["relations"] = {
            name: [[quoted(*head), quoted(*tail), label] for head, tail, label in relations]
            for name, relations in place["relations"].items()
        }
    return result


def _in_task(task: Task) -> Iterator[_Passage]:
    text = AnsweredText(task)
    _warn_of_seen_answers(text.located.answers)
    yield from map(_Passage._make, text)
    yield from _without_their_text(text.located)


def _in_file(path: StrPath, format: str | None) -> Iterator[_Passage]:
    if format is None and Path(path).name == DEFAULT_FILE:
        return _in_answers(Answers(find_source(path)).current)
    documents = [document for document in read_documents(path, format) if document.spans is not None]
    if any(map(marks_by_annotator, documents)):
        return _in_export(documents)
    if any("answer_id" in document.metadata for document in documents):
        return _in_answers(_answers_at(find_source(path), documents))
    return _in_copies(documents, is_folder=find_source(path).is_dir())


def _in_export(documents: Sequence[Document]) -> Iterator[_Passage]:
    passages = []
    for document in map(cut_for_all_marks, documents):
        letters = Letters.of(document, with_gold=True)
        passages.append(_Passage(document, letters, gold_claims_on(letters) if letters.text else []))
    return _completed(passages)


def _completed(passages: Sequence[_Passage]) -> Iterator[_Passage]:
    """The annotators of a file looked for every type, and not just for those that it has."""
    completed = completed_gold([passage.claims for passage in passages], {})
    for passage, claims in zip(passages, completed, strict=True):
        yield passage._replace(claims=[claim._replace(types=None) for claim in claims])


def _answers_at(path: Path, documents: Sequence[Document]) -> list[Answer]:
    """In a folder, the answers that name nobody are those of their file's owner."""
    if not path.is_dir():
        return Answers(path).current
    by_id: dict[str, Answer] = {}
    for file in dict.fromkeys(document.metadata["source"] for document in documents):
        for answer in Answers(path / file).current:
            by_id.setdefault(
                answer.id, dataclasses.replace(answer, annotator=answer.annotator or _owner_of(file))
            )
    return list(by_id.values())


def _in_answers(answers: Sequence[Answer]) -> Iterator[_Passage]:
    _warn_of_seen_answers(answers)
    return _without_their_text(Search(answers).result({}))


def _warn_of_seen_answers(answers: Sequence[Answer]) -> None:
    authors = {answer.id: answer.annotator for answer in answers}
    count = sum(
        any(authors.get(seen, answer.annotator) != answer.annotator for seen in answer.replaces)
        for answer in answers
        if not answer.is_settled
    )
    if count:
        logger.warning(
            "People saw a colleague's marks as they gave %s, which may make them agree more.",
            counted(count, "answer"),
        )


def _without_their_text(located: Located) -> Iterator[_Passage]:
    """Answers that stand in no text are compared on their own passages."""
    for passage, claims in located.alone(located.lost):
        named = passage.replace(id=located.answers[claims[0].answer].document or passage.id)
        yield _Passage(named, Letters.of(named), claims)


def _in_copies(documents: Sequence[Document], is_folder: bool) -> Iterator[_Passage]:
    """Each person has labelled a copy of the text, which a key `annotator` or the file's name tells."""
    passages: dict[tuple[str, int], _Passage] = {}
    copies_by: dict[str, Counter[str]] = defaultdict(Counter)
    for document in map(cut_for_all_marks, documents):
        name = document.metadata.get("annotator", document.metadata.get("_annotator_id"))
        if name is None and not is_folder:
            continue
        name = _owner_of(document.metadata["source"]) if name is None else str(whole(name))
        letters = Letters.of(document, with_gold=True)
        copies_by[name][letters.digest] += 1
        key = (letters.digest, copies_by[name][letters.digest])
        claims = passages.setdefault(key, _Passage(document, letters, [])).claims
        claims += [claim._replace(annotator=name) for claim in gold_claims_on(letters)]
    return _completed(list(passages.values()))


def _owner_of(file: str) -> str:
    """The name of the file, or of the subfolder that it is in."""
    first, *below = PurePosixPath(file).parts
    return first if below else PurePosixPath(first.removesuffix(".gz")).stem
