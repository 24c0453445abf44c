"""A zero-shot GLiNER model as a tagging rule."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from wiser_ext.core.config.bounds import Probability
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import expand_path, folder_stamp
from wiser_ext.documents.encoders.devices import current_device
from wiser_ext.documents.encoders.pieces import windows
from wiser_ext.documents.mentions import in_tokens
from wiser_ext.rules.base import Rule, TaggingRule
from wiser_ext.rules.instance import Instance
from wiser_ext.sequences.spans import Span

_LONGEST_WINDOW = 200  # Of GLiNER's words. It leaves room for rare ones, which have many pieces.


@Rule.register("gliner")
class GlinerVoter(TaggingRule):
    """Votes for the spans of a GLiNER model, which needs only the types' names. It needs the extra `gliner`.

    Args:
        name: The rule's name in tables and configs.
        model_name: A folder, or a model's name on the Hugging Face hub.
        types: The entity types, or for each the few words that GLiNER is to be asked for.
        threshold: The lowest score that gets a vote.
        helper: Cast no vote, and only let later rules read the output.

    Examples:
        >>> GlinerVoter("gliner", "urchade/gliner_small-v2.1", {"Drug": "medication"}).name
        'gliner'
    """

    _votes_on_new_text = False  # A tagger is there to be quicker than it.

    def __init__(
        self,
        name: str,
        model_name: str,
        types: dict[str, str] | list[str],
        threshold: Probability = 0.5,
        helper: bool = False,
    ) -> None:
        super().__init__(name, helper)
        self._source = str(expand_path(model_name)) if expand_path(model_name).exists() else model_name
        self._threshold = threshold
        self._type_of = (
            {asked: own for own, asked in types.items()}
            if isinstance(types, dict)
            else {own: own for own in types}
        )

    def apply_instance(self, instance: Instance) -> Iterator[Span]:
        yield from in_tokens(self._mentions(instance.text), list(instance.offsets))

    def _mentions(self, text: str) -> Iterator[Span]:
        """GLiNER cuts off a long text, by its own count of words, so it gets overlapping windows."""
        words = [(start, end) for _, start, end in self._model.data_processor.words_splitter(text)]
        for start, end, keep_start, keep_end in windows(
            len(words), min(self._model.config.max_len, _LONGEST_WINDOW)
        ):
            first, asked = words[start][0], list(self._type_of)
            for found in self._model.predict_entities(
                text[first : words[end - 1][1]], asked, threshold=self._threshold
            ):
                if words[keep_start][0] <= first + found["start"] <= words[keep_end - 1][0]:
                    yield Span(first + found["start"], first + found["end"], self._type_of[found["label"]])

    def _settings(self) -> list[object]:
        return [self._source, folder_stamp(Path(self._source)), self._type_of, self._threshold]

    @cached_property
    def _model(self) -> Any:
        try:
            from gliner import GLiNER
        except ImportError:
            raise WiserError("GLiNER needs its package. Run: pip install 'wiser-ext[gliner]'") from None
        return GLiNER.from_pretrained(self._source).to(current_device()).eval()
