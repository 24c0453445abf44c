"""What a tagger can vouch for, although its last stage trains on every answer."""

from collections.abc import Sequence
from pathlib import Path

from wiser_ext.answers.sentences import AnsweredSentence
from wiser_ext.core.storage import read_json, write_json
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.learner.held_out import HeldOut, Judged, word_chances
from wiser_ext.taggers.inference.network_tagger import Tagger
from wiser_ext.taggers.networks.model import Prediction
from wiser_ext.taggers.training.trainer import Job

_TOKENS_TO_COMPARE = 6000
_CHANCES_FILE = "first_stage_chances.json"


class BeforeLastStage:
    """The tagger's probabilities on the random answers, which its first stage has not trained on.

    The last stage makes it surer of everything, and so changes what a probability means. It is taken to rank
    the words no worse then, so the final tagger gets the threshold that hides as many words of the text.
    """

    def __init__(self, job: Job, predicted: Sequence[tuple[AnsweredSentence, Prediction]]) -> None:
        self._held_out = HeldOut.of(
            Judged.of_answer(answered, prediction.posterior) for answered, prediction in predicted
        )
        self._sample = _spread_over(job.train)
        self._chances = job.group.on_primary(lambda: _kept_chances(job, self._sample))

    def held_out_for(self, final: Tagger) -> HeldOut:
        return self._held_out.rescaled(self._chances, _chances_on(final, self._sample))


def store_held_out(tagger: Tagger, labels: Path | None, folder: Path) -> None:
    """Its `labels` have learned from the answers, so it gets no more credit than they do without them."""
    if held_out := tagger.held_out():
        held_out.capped_by(HeldOut.load(labels) if labels else HeldOut()).save(folder)


def _spread_over(text: Sequence[Example]) -> list[Example]:
    first = [len(text[position]) for position in range(min(len(text), 50))]
    step = max(len(text) * sum(first) // len(first) // _TOKENS_TO_COMPARE, 1)
    return [text[position] for position in range(0, len(text), step)]


def _kept_chances(job: Job, examples: Sequence[Example]) -> list[float]:
    """The file is deleted with the first stage's weights, so it lasts as long as they do."""
    path = job.folder / _CHANCES_FILE
    if not path.exists():
        write_json(path, _chances_on(job.tagger, examples), indent=None)
    return list(read_json(path))


def _chances_on(tagger: Tagger, examples: Sequence[Example]) -> list[float]:
    return [
        chance
        for position, prediction in tagger.predict_examples(examples)
        for chance in word_chances(examples[position].tokens, prediction.posterior)
    ]
