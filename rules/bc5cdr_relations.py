"""Which chemical induces which disease, in PubMed abstracts. No rule here reads any gold relation.

Two concepts count as related if any two of their mentions are, so a rule may miss much but must seldom err.
A helper that looks at a whole abstract is given its first span, by which its result is remembered.
"""

import itertools
import re
from collections import Counter, defaultdict
from functools import lru_cache
from typing import Any

from wiser_ext.rules import Mention, Pair, PairPattern, WordsBetween, relation_rule

INDUCES: dict[str, Any] = {"relation": "CID", "heads": "Chemical", "tails": "Disease"}
WHOLE_ABSTRACT = 20  # Sentences.

# Wordings of a cause

adjective = PairPattern(
    "adjective", pattern=r"{head}\)?[- ]?(induced|associated|related|evoked)\b[^.;]{0,70}{tail}", **INDUCES
)
_CAUSES = """cause, causes, caused, causing, induce, induces, produce, produces, produced, provoked, elicited,
    develop, developed, experienced, resulted, associated with, risk of, incidence of, led to, lead to"""
_CAUSED_BY = """by, after, following, during, receiving, received, taking, associated, attributed, due to,
    secondary to, related to, complication of, effect of, effects of"""
causes = WordsBetween("causes", terms=re.split(r",\s+", _CAUSES), max_words=15, **INDUCES)
caused_by = WordsBetween(
    "caused_by", terms=re.split(r",\s+", _CAUSED_BY), order="tail first", max_words=12, **INDUCES
)

# What an abstract is about


@relation_rule(**INDUCES, window=WHOLE_ABSTRACT)
def both_subjects(pair: Pair) -> bool | None:
    return {pair.head.id, pair.tail.id} <= _subjects(pair.head.mentions[0]) or None


@relation_rule(**INDUCES, window=WHOLE_ABSTRACT)
def side_effect_of_the_subject(pair: Pair) -> bool | None:
    """A disease in a sentence on side effects goes with the abstract's chemical, named there or not."""
    if pair.head.id not in _subjects(pair.head.mentions[0]):
        return None
    return not _OF_SIDE_EFFECTS.isdisjoint([*pair.tail.before, *pair.tail.after]) or None


_OF_SIDE_EFFECTS = {"adverse", "side", "developed", "occurred", "toxicities", "complications"}


@lru_cache(8)
def _subjects(first: Mention) -> set[str | None]:
    """The chemical and the disease that are named most often, of those in the title if it has any."""
    subjects = set()
    for label in ("Chemical", "Disease"):
        mentions = [
            mention for mention in first.mentions if mention.label == label and not _is_vague(mention)
        ]
        counts = Counter(mention.id for mention in mentions)
        candidates = [mention for mention in mentions if mention.sentence[0] == 0] or mentions
        if candidates:
            subjects.add(max(candidates, key=lambda mention: counts[mention.id]).id)
    return subjects


# Against a relation


@relation_rule(**INDUCES, window=WHOLE_ABSTRACT)
def vague_disease(pair: Pair) -> bool | None:
    return False if _is_vague(pair.tail) else None


def _is_vague(mention: Mention) -> bool:
    return mention.text.lower() in ("toxicity", "toxicities", "death", "overdose", "injury", "infection")


@relation_rule(**INDUCES, window=WHOLE_ABSTRACT)
def treated_illness(pair: Pair) -> bool | None:
    """Somewhere the abstract says that patients have the disease, and nowhere that a chemical induces it."""
    first = pair.head.mentions[0]
    return False if pair.tail.id in _illnesses(first) and pair.tail.id not in _stated_causes(first) else None


_BEFORE_AN_ILLNESS = re.compile(
    r"\b((patients?|wom[ae]n|m[ae]n|children|boy|girl) with|(treated|therapy|treatment) for|treatment of)"
    r"( \w+){0,2}$"
)


@lru_cache(8)
def _illnesses(first: Mention) -> set[str | None]:
    return {
        mention.id
        for mention in first.mentions
        if _BEFORE_AN_ILLNESS.search(" ".join(mention.before[-5:])) or mention.after[:1] == ("patients",)
    }


@relation_rule(**INDUCES, window=WHOLE_ABSTRACT)
def another_chemicals_doing(pair: Pair) -> bool | None:
    """The abstract says that another chemical induces the disease, so this one is likely its cure."""
    stated = _stated_causes(pair.head.mentions[0]).get(pair.tail.id)
    return False if stated and pair.head.id not in stated else None


_INDUCED = re.compile(r"\)?[- ]+(induced|associated)[ \w]{0,25}")
_INDUCED_BY = re.compile(r"[ \w]{0,15} (induced|caused|produced) by[ \w]{0,25}")


@lru_cache(8)
def _stated_causes(first: Mention) -> dict[str | None, set[str | None]]:
    """The chemicals that are said to induce each disease."""
    stated = defaultdict(set)
    for earlier, later in itertools.pairwise(first.mentions):
        between = Pair(earlier, later).text_between.lower()
        labels = earlier.label, later.label
        if labels == ("Chemical", "Disease") and _INDUCED.fullmatch(between):
            stated[later.id].add(earlier.id)
        elif labels == ("Disease", "Chemical") and _INDUCED_BY.fullmatch(between):
            stated[earlier.id].add(later.id)
    return stated
