"""Which of a span's features are attributes, in formats that let a project store anything there."""

import re
from collections.abc import Collection, Iterable, Mapping

from wiser_ext.documents.mentions import Mention

# Words in the name of a feature that says who marked a span and when, or what else it is called.
_BOOKKEEPING = re.compile(
    r"(^|[\W_])(id|by|at|name|term|text|user|date|source|database|valid|score|confidence)$"
    r"|annotator|comment|note|identifier|normali[sz]ed|accession|biotype|compositerole",
    re.IGNORECASE,
)
# A few words, or a small number such as a grade.
_CHOICE = re.compile(r"[^\s@:\d]+\d{0,2}( [^\s@:]+){0,3}|\d{1,2}[a-z]?")
_FLAGS = {"true": "yes", "false": "no"}


def as_choice(name: str, value: object) -> str | None:
    """The choice that a feature's value stands for. None for free text, ids and bookkeeping."""
    if not isinstance(value, str | int) or not name.strip() or _BOOKKEEPING.search(name):
        return None
    text = str(value).strip()
    return _FLAGS.get(text.lower(), text) if _CHOICE.fullmatch(text) else None


def with_unset_flags(mentions: Iterable[Mention], flags: Mapping[str, Collection[str]]) -> list[Mention]:
    """Some tools store a flag only where it is set. `flags` names those of each type, which are else "no"."""
    return [
        mention._replace(
            attributes=tuple(
                (dict.fromkeys(sorted(flags[mention.label]), "no") | dict(mention.attributes)).items()
            )
        )
        if mention.label in flags
        else mention
        for mention in mentions
    ]
