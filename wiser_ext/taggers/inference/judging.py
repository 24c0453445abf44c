"""What a finished model makes of labelled text that it has not seen."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from wiser_ext.answers.located import Located
from wiser_ext.answers.sentences import sentences_alone
from wiser_ext.core.groups import in_groups
from wiser_ext.core.paths import StrPath
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import gold_in_characters, in_tokens
from wiser_ext.documents.parts import parts_of
from wiser_ext.learner.held_out import HeldOut, Judged
from wiser_ext.sequences.spans import Span
from wiser_ext.taggers.inference.base import BaseTagger
from wiser_ext.taggers.inference.loading import current_model, load_model

_CHARACTERS_AT_ONCE = 50_000
_MOST_SENTENCES_TO_COMPARE = 400

Labelled = tuple[str, Sequence[Span]]  # A text, and its spans in characters.


def load_judged(model: StrPath, **options: Any) -> BaseTagger:
    """As `load_tagger`, but labels that have to be fitted afresh are cross-validated too."""
    stored, scratch = current_model(model, holds_out=True)
    tagger = load_model(stored, **options)
    tagger.scratch = scratch
    return tagger


def held_out_on_gold(tagger: BaseTagger, documents: Iterable[Document]) -> HeldOut:
    """A sentence that was answered in the model's task is left out, since the model has learned from it."""
    labelled = (
        (document.text, gold_in_characters(document)) for document in documents if document.spans is not None
    )
    return _held_out_on(tagger, labelled)


def held_out_on_later_answers(tagger: BaseTagger, earlier: Located) -> HeldOut:
    """On those random answers of its task that came after the ones that it was trained on."""
    answers = tagger.answers.answers
    seen = {answer.letters for answer in earlier.answers}
    later = [
        number for number, answer in enumerate(answers) if answer.is_random and answer.letters not in seen
    ]
    by_itself = copy.copy(tagger)
    by_itself.answers = Located(new_names=tagger.answers.new_names)
    answered = sentences_alone(tagger.answers, later)
    tagged = _tagged(
        by_itself, [(item.sentence.text, gold_in_characters(item.sentence)) for item in answered]
    )
    return HeldOut.of(
        Judged(sentence, answers[item.answer].document or item, item.answer)
        for item, sentence in zip(answered, tagged, strict=True)
    )


def held_out_of_student(student: BaseTagger, teacher: BaseTagger, unseen: Sequence[Labelled]) -> HeldOut:
    """The student has seen every answer, so it inherits its teacher's misses, and adds its own to them.

    Its own are those of the teacher's spans in `unseen`, the sentences that it has not learned from. The two
    kinds of misses are taken to fall on different mentions, which is the careful guess.
    """
    of_teacher = teacher.held_out()
    of_student = _held_out_on(student, unseen) if of_teacher else HeldOut()
    scores = [
        sentence.lowest_chance(mention) for sentence in of_student.sentences for mention in sentence.mentions
    ]
    if not scores:
        return HeldOut()
    compared = unseen[:_MOST_SENTENCES_TO_COMPARE]
    scales = [_held_out_on(model, compared).word_chances for model in (teacher, student)]
    count = sum(len(sentence.mentions) for sentence in of_teacher.sentences)
    ceilings = np.quantile(scores, np.arange(1, count + 1) / (count + 1), method="lower")
    return of_teacher.rescaled(*scales).capped(np.random.default_rng(0).permutation(ceilings).tolist())


def _held_out_on(tagger: BaseTagger, labelled: Iterable[Labelled]) -> HeldOut:
    def judged() -> Iterator[Judged]:
        for number, document in enumerate(_tagged(tagger, labelled)):
            with_gold = document.without_breaks_in(document.spans or []).replace(
                predicted_spans=document.spans
            )
            for sentence in parts_of(with_gold, with_gold.sentences()):
                if not sentence.verdict:
                    yield Judged(sentence.replace(spans=sentence.predicted_spans), number)

    return HeldOut.of(judged())


def _tagged(tagger: BaseTagger, labelled: Iterable[Labelled]) -> Iterator[Document]:
    """Each text in the model's own tokens, with its posterior, and with the given spans as its gold."""
    for group in in_groups(labelled, _CHARACTERS_AT_ONCE, lambda item: len(item[0])):
        tagged = tagger.predict([text for text, _ in group], marginals=True)
        for document, (_, spans) in zip(tagged, group, strict=True):
            yield document.replace(spans=in_tokens(spans, document.token_offsets))
