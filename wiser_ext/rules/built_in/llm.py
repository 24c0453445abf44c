"""A language model as a tagging rule."""

import hashlib
import json
import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

from pydantic import validate_call

from wiser_ext.core.config.bounds import Count, Index, Probability
from wiser_ext.core.errors import ConfigError, WiserError
from wiser_ext.documents.document import FAILED, UNASKED
from wiser_ext.documents.parts import part_of
from wiser_ext.documents.readers import read_documents
from wiser_ext.documents.terms.term_index import Atoms, TermIndex
from wiser_ext.documents.tokens.splitting import as_running_text
from wiser_ext.rules.base import Rule, TaggingRule
from wiser_ext.rules.built_in.chat import Chat, Messages
from wiser_ext.rules.instance import Instance
from wiser_ext.sequences.spans import Span, without_overlaps

logger = logging.getLogger(__name__)

_WORDS_PER_PASSAGE = 120
_MOST_FAILURES = 0.05  # One passage may always fail, however few there are.
_INSTRUCTIONS = """Find the mentions of these types in the user's text:
{types}

Copy each mention exactly as it is written. Answer with JSON alone, in this form:
{{"mentions": [{{"text": "...", "type": "..."}}]}}
If there is none, answer {{"mentions": []}}."""


@Rule.register("llm")
class LLMVoter(TaggingRule):
    """Votes for the mentions that a language model finds.

    It sends your text to an OpenAI-compatible endpoint, with the key in $OPENAI_API_KEY. Every whole answer
    is kept. A passage without one is not trained on, and past 5% of them the run fails. A trained tagger
    never calls the model.

    Args:
        name: The rule's name in tables and configs.
        model: The model's name at the endpoint.
        types: A description of each entity type.
        base_url: The endpoint. The default is $OPENAI_BASE_URL, or else OpenAI's.
        examples: A file with gold, such as your corrections, to show the model.
        max_examples: So many of its first documents are shown.
        sample: The share of the passages that it is asked about. It abstains on the others.
        max_requests: If given, it is asked about no more passages than this, all from the training text.
        concurrency: So many requests run side by side.
        helper: Cast no vote, and only let later rules read the output.
        timeout: The seconds to wait for an answer.

    Examples:
        >>> types = {"Drug": "A medicine, by its generic or brand name"}
        >>> ollama = "http://localhost:11434/v1"
        >>> rule = LLMVoter("llm", model="llama3.2", types=types, base_url=ollama, sample=0)
        >>> apply_rules([rule], ["With a sample of 0, nothing is sent."])[0].tag_votes
        {'llm': []}
    """

    _votes_on_new_text = False

    @validate_call
    def __init__(
        self,
        name: str,
        model: str,
        types: dict[str, str],
        base_url: str | None = None,
        examples: str | None = None,
        max_examples: Index = 8,
        sample: Probability = 1.0,
        max_requests: Index | None = None,
        concurrency: Count = 8,
        helper: bool = False,
        timeout: Count = 90,
    ) -> None:
        super().__init__(name, helper)
        if not types:
            raise ConfigError("describe at least one, as in { Drug: 'A medicine' }.", "types")
        self._types, self._sample, self._requests_left = types, sample, max_requests
        self._needs_one_process = max_requests is not None
        self._chat = Chat(model, base_url, _schema(list(types)), _is_usable, concurrency, timeout)
        self._opening = _opening(types, examples, max_examples)
        self._answers: dict[str, str] = {}
        self._asked = self._failed = 0

    def apply_instance(self, instance: Instance) -> list[Span]:
        return without_overlaps(
            span for passage in _passages(instance) for span in self._grounded(instance, passage, Counter())
        )

    def _prepare(self, instances: Sequence[Instance]) -> None:
        asked = [instance for instance in instances if instance._is_training or self._requests_left is None]
        passages = [(one, passage) for one in asked for passage in _passages(one)]
        texts = {one._document.text_of(passage) for one, passage in passages}
        # By a hash, so that a rerun asks about the same ones.
        chosen = sorted((text for text in texts if _chance(text) < self._sample), key=_chance)[
            : self._requests_left
        ]
        if self._requests_left is not None:
            self._requests_left -= len(chosen)
        places = {one._document.text_of(passage): one.id for one, passage in passages}
        self._answers, counts = self._ask(chosen, places), Counter[str]()
        failed = set(chosen) - self._answers.keys()
        for instance in instances:
            for passage in _passages(instance):
                self._grounded(instance, passage, counts)
                if (text := instance._document.text_of(passage)) not in self._answers:
                    instance._leave_unanswered(
                        passage.start, passage.end, FAILED if text in failed else UNASKED
                    )
        if chosen:
            logger.info(
                "%s: %d of %d mentions are not in the text or have an unknown type. "
                "%d of %d passages have no answer.",
                *(self.name, counts["ungrounded"], counts["mentions"], len(failed), len(chosen)),
            )

    def _ask(self, texts: list[str], places: dict[str, str]) -> dict[str, str]:
        found = {}
        questions = [[*self._opening, {"role": "user", "content": text}] for text in texts]
        self._asked += len(texts)
        with closing(self._chat.answers(self.name, questions)) as answers:
            for position, (answer, failure) in answers:
                if answer is not None:
                    found[texts[position]] = answer
                    continue
                self._failed += 1
                place = f"a passage of document '{places[texts[position]]}': {failure}"
                if self._failed > max(_MOST_FAILURES * self._asked, 1) or self._failed == self._asked:
                    raise WiserError(
                        f"the model has no answer for over {_MOST_FAILURES:.0%} of the passages, "
                        f"such as {place}. Finished answers are kept, "
                        "so run this again to ask for the others."
                    )
                logger.warning("%s has no answer for %s. The next run asks again.", self.name, place)
        return found

    def _grounded(self, instance: Instance, passage: Span, counts: Counter[str]) -> list[Span]:
        """Every place in the passage where a mention stands: as written, or else in another case."""
        if (text := instance._document.text_of(passage)) not in self._answers:
            return []
        running = as_running_text(part := part_of(instance._document, passage.start, passage.end))
        views = [Atoms(one.text, one.token_offsets) for one in (part, running) if one]
        names, spans = {name.casefold(): name for name in self._types}, []
        for mention, label in _mentions(self._answers[text]) or []:
            name = names.get(label.strip().casefold())
            tries = (
                _find(mention, name, atoms, uncased) for uncased in (False, True) for atoms in views if name
            )
            found = next(filter(None, tries), [])
            counts.update(mentions=1, ungrounded=not found)
            spans += [Span(passage.start + start, passage.start + end, label) for start, end, label in found]
        return spans


def _opening(types: dict[str, str], examples: str | None, max_examples: int) -> Messages:
    described = "\n".join(f"- {name}: {description}" for name, description in types.items())
    messages = [{"role": "system", "content": _INSTRUCTIONS.format(types=described)}]
    labelled = (
        [document for document in read_documents(examples) if document.spans is not None] if examples else []
    )
    for document in labelled[:max_examples]:
        mentions = [
            {"text": document.text_of(s), "type": s.label} for s in document.spans or [] if s.label in types
        ]
        messages.append({"role": "user", "content": document.text})
        messages.append(
            {"role": "assistant", "content": json.dumps({"mentions": mentions}, ensure_ascii=False)}
        )
    return messages


def _find(mention: str, label: str, atoms: Atoms, uncased: bool) -> list[Span]:
    index = TermIndex(uncased)
    index.add([mention], label)
    return index.find(atoms)


def _passages(instance: Instance) -> Iterator[Span]:
    """Whole sentences, unless one is far too long."""
    start = 0
    for first, end in instance.sentences:
        if end - start > _WORDS_PER_PASSAGE and first > start:
            yield Span(start, start := first, "")
        while end - start > 2 * _WORDS_PER_PASSAGE:
            yield Span(start, start := start + _WORDS_PER_PASSAGE, "")
    if start < len(instance):
        yield Span(start, len(instance), "")


def _chance(text: str) -> float:
    return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest()[:6]) / 2**48


def _is_usable(answer: str) -> bool:
    return _mentions(answer) is not None


def _mentions(answer: str) -> list[tuple[str, str]] | None:
    """From the first JSON object of the right form, after any thinking. None if there is none."""
    text = answer.rpartition("</think>")[2]
    for opening in re.finditer(r'\{\s*"mentions"', text):
        try:
            found = json.JSONDecoder().raw_decode(text, opening.start())[0]["mentions"]
            return list(dict.fromkeys((str(one["text"]), str(one["type"])) for one in found))
        except (ValueError, TypeError, KeyError, RecursionError):
            continue
    return None


def _schema(types: list[str]) -> dict[str, Any]:
    def record(**properties: Any) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": properties,
            "required": list(properties),
            "additionalProperties": False,
        }

    mention = record(text={"type": "string"}, type={"type": "string", "enum": types})
    return record(mentions={"type": "array", "items": mention})
