"""Fits the learner where labelled files vote. The answers decide how much it keeps of what the files teach.

It has two sets of weights: one for text that the files cover, and one for new text. Each either goes on from
the files' sentences, or comes from the answers alone. Going on finds what a file has missed, but also keeps a
bad file's errors, and spoils the labels of a perfect one.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence

from wiser_ext.label_models.file_votes import FileTypes
from wiser_ext.learner.deference import Deference, scored_on
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.labelled_files import is_wholly_covered
from wiser_ext.learner.model import Learner
from wiser_ext.sequences.metrics import SpanScorer

# So many sentences of files weigh as much as one answer, and all of them as at most so many answers.
_LESSONS_WORTH_AN_ANSWER = 20
_MOST_WORTH_OF_FILES = 50
_FOLDS = 3
_FEWEST_TO_JUDGE_ON = 9
_MOST_TO_JUDGE_ON = 150
_CLEAR_GAIN = 0.01  # In F1.


class FitWithFiles:
    """Each answer is given twice: `voted` has the files' votes, and `unvoted` is the same as new text."""

    def __init__(
        self,
        lessons: Sequence[Evidence],
        voted: Sequence[Evidence],
        unvoted: Sequence[Evidence],
        types: Sequence[str],
        files: FileTypes,
    ) -> None:
        self._types = types
        self._files = files
        self._voted = dict(zip(unvoted, voted, strict=True))
        self._start = Learner.of_files(lessons, voted, types, files)
        self._worth_of_files = min(len(lessons) / _LESSONS_WORTH_AN_ANSWER, _MOST_WORTH_OF_FILES)
        on_covered_text, on_new_text = self._gains_from_lessons(unvoted)
        self._lessons_help_on_covered_text = on_covered_text > _CLEAR_GAIN
        self._lessons_help_on_new_text = on_new_text > -_CLEAR_GAIN

    def for_new_text(self, unvoted: Sequence[Evidence]) -> Learner:
        """Fitted on these of the answers."""
        if self._lessons_help_on_new_text:
            return self._corrected(unvoted)
        return Learner.fit(unvoted, self._types)

    def for_all_text(self) -> Learner:
        unvoted = list(self._voted)
        for_new_text = self.for_new_text(unvoted)
        if not self._lessons_help_on_covered_text:
            for_covered_text = self._alone_for_covered_text(unvoted)
        elif self._lessons_help_on_new_text:
            for_covered_text = for_new_text
        else:
            for_covered_text = self._corrected(unvoted)
        return dataclasses.replace(
            for_covered_text,
            crf=for_new_text.crf,
            deference=for_new_text.deference,
            files=self._files,
            crf_for_files=for_covered_text.crf,
        )

    def _alone_for_covered_text(self, unvoted: Sequence[Evidence]) -> Learner:
        """It gives no way to the files, whose gaps the answers are there to fill."""
        learner = Learner.fit([self._voted[answer] for answer in unvoted], self._types)
        return dataclasses.replace(learner, deference=Deference())

    def _corrected(self, unvoted: Sequence[Evidence]) -> Learner:
        if not unvoted:
            return self._start
        share = len(unvoted) / (len(unvoted) + self._worth_of_files)
        return self._start.corrected([self._voted[answer] for answer in unvoted], unvoted, share)

    def _gains_from_lessons(self, unvoted: Sequence[Evidence]) -> tuple[float, float]:
        """In cross-validated F1, on covered text and on new text. They are 0 with too few answers."""
        judged = list(unvoted[-_MOST_TO_JUDGE_ON:])
        if len(judged) < _FEWEST_TO_JUDGE_ON:
            return 0.0, 0.0
        scorers: dict[tuple[str, str], SpanScorer] = defaultdict(SpanScorer)
        for fold in range(_FOLDS):
            held_out = judged[fold::_FOLDS]
            others = [answer for number, answer in enumerate(judged) if number % _FOLDS != fold]
            voted = (self._voted[answer] for answer in held_out)
            covered = [answer for answer in voted if is_wholly_covered(answer.sentence, self._files)]
            corrected = self._corrected(others)
            _add_scores(scorers["new", "lessons"], corrected, held_out)
            _add_scores(scorers["new", "alone"], Learner.fit(others, self._types), held_out)
            if covered:
                alone = self._alone_for_covered_text(others)
                _add_scores(scorers["covered", "lessons"], corrected, covered)
                _add_scores(scorers["covered", "alone"], alone, covered)
        return (
            scorers["covered", "lessons"].f1 - scorers["covered", "alone"].f1,
            scorers["new", "lessons"].f1 - scorers["new", "alone"].f1,
        )


def _add_scores(scorer: SpanScorer, learner: Learner, answers: Sequence[Evidence]) -> None:
    scorer.merge(scored_on([answer.sentence for answer in answers], learner.spans(answers)))
