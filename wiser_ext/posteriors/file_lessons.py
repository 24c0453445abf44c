"""The sentences of labelled files that the learner starts from, so that it can tag text which they lack."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from wiser_ext.answers.letters import Letters
from wiser_ext.answers.sentences import MOST_GOLD_LETTERS, AnsweredSentence, chance_of
from wiser_ext.documents.document import Document
from wiser_ext.documents.parts import key_of, parts_of
from wiser_ext.documents.renaming import NewNames, renamed_spans
from wiser_ext.label_models import LabelModel
from wiser_ext.learner.belief import beliefs_from, believed
from wiser_ext.learner.labelled_files import verdict_of_files
from wiser_ext.learner.teaching import as_new_text, labelled_rows
from wiser_ext.posteriors.voted_shards import VotedShard
from wiser_ext.rules.built_in.labelled_files import LabelledFile
from wiser_ext.sequences.verdict import CheckedRange, Verdict

_OPENING = 32  # So many letters tell whether a file's sentence is in the text.
_BELIEVED = 0.5


def lessons_of_files(
    rules: Sequence[LabelledFile],
    shards: Mapping[str, Sequence[VotedShard]],
    model: LabelModel,
    answered: Sequence[AnsweredSentence],
    labels_by_people: Collection[str],
    new_names: NewNames,
) -> list[Document]:
    """Each has its labels as gold, and the votes that it would get as new text.

    None is answered or in the dev or test split, so scores on those stay honest. Nor does any have a span
    that only refuted voters stand behind.
    """
    # Files that cover the same sentences give one lesson for each, so the largest sets the share.
    most_letters = max(sum(len(key_of(document.tokens)) for document in rule.documents) for rule in rules)
    share = MOST_GOLD_LETTERS / most_letters
    beliefs = beliefs_from([answer.sentence for answer in answered])
    answered_letters = "\n".join(key_of(answer.sentence.tokens) for answer in answered)

    covered = _covered_sentences(shards["train"], model, labels_by_people, share)
    in_the_text = [sentence for sentence in covered if _is_believed(sentence, beliefs)]
    of_the_files = [
        sentence
        for rule in rules
        if beliefs.get(rule.name, 1.0) >= _BELIEVED
        for sentence in _own_sentences(rule, model, new_names, share)
    ]
    elsewhere = [*_not_in(of_the_files, itertools.chain(*shards.values()))]
    scored = itertools.chain(*(split_shards for split, split_shards in shards.items() if split != "train"))
    lessons = [*as_new_text([*_not_in(in_the_text, scored)], model), *elsewhere]
    lessons = [lesson for lesson in lessons if key_of(lesson.tokens) not in answered_letters]
    lessons.sort(key=lambda lesson: chance_of(lesson.tokens))
    sizes = itertools.accumulate(len(key_of(lesson.tokens)) for lesson in lessons)
    return lessons[: sum(size <= MOST_GOLD_LETTERS for size in sizes)]


def _is_believed(sentence: Document, beliefs: Mapping[str, float]) -> bool:
    return all(min(believed(sentence, span, beliefs)) >= _BELIEVED for span in sentence.spans or [])


def _covered_sentences(
    shards: Iterable[VotedShard], model: LabelModel, labels_by_people: Collection[str], share: float
) -> Iterator[Document]:
    """A random share of the sentences that files cover, with the label model's spans as gold."""
    for table in map(VotedShard.table, shards):
        rows = [
            row
            for row, letters in enumerate(Letters.of_table(table))
            if any(
                chance_of(letters.tokens[start:end]) < share for start, end in letters.sentences_around([])
            )
        ]
        for document in labelled_rows(table, rows, model, labels_by_people):
            for sentence in parts_of(document, document.sentences()):
                verdict = verdict_of_files(sentence, model.files)
                if verdict and chance_of(sentence.tokens) < share:
                    yield sentence.replace(spans=list(verdict.spans), verdict=verdict)


def _own_sentences(
    rule: LabelledFile, model: LabelModel, new_names: NewNames, share: float
) -> Iterator[Document]:
    """A random share of a file's sentences, which no rule has seen."""
    types = frozenset(model.files[rule.name])
    for document in rule.documents:
        spans = [span for span in renamed_spans(document.spans or [], new_names) if span.label in types]
        verdict = Verdict(tuple(spans), (CheckedRange(0, len(document.tokens), types),))
        sentences = document.without_breaks_in(spans).sentences()
        drawn = [(start, end) for start, end in sentences if chance_of(document.tokens[start:end]) < share]
        for sentence in parts_of(document.replace(verdict=verdict), drawn):
            assert sentence.verdict is not None
            yield sentence.replace(spans=list(sentence.verdict.spans))


def _not_in(sentences: Sequence[Document], shards: Iterable[VotedShard]) -> Iterator[Document]:
    """The sentences that this text lacks. One that is shorter than an opening must be a whole one there."""
    openings = [key_of(sentence.tokens)[:_OPENING] for sentence in sentences]
    missing = set(openings)
    for shard in itertools.takewhile(lambda _: missing, shards):
        for letters in Letters.of_table(shard.table()):
            missing.difference_update(letters.text[start : start + _OPENING] for start in letters.bounds)
            bounds = itertools.pairwise(sorted(letters.sentence_bounds))
            missing.difference_update(letters.text[start:end] for start, end in bounds)
    return itertools.compress(sentences, (opening in missing for opening in openings))
