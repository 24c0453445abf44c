"""Who does something (ARG0), to what (ARG1), and whether it is negated (ARGM-NEG), for one predicate.

The rules read the parse of `en_core_web_sm`, and nothing from dev or test labels (clean track).
"""

from collections.abc import Iterator
from typing import Any

from wiser_ext.rules import Instance, linking_rule, tagging_rule

Votes = Iterator[tuple[int, int, str]]
Links = Iterator[tuple[int, int]]

AGENT, PATIENT, NEGATION = "ARG0", "ARG1", "ARGM-NEG"


def _predicate(instance: Instance) -> Any:
    if instance.predicate is None:
        raise ValueError("the document has no 'predicate'. Read it with the reader 'conll2012_srl'")
    return instance.doc[instance.predicate]


def _children(token: Any, *relations: str) -> list[Any]:
    return [child for child in token.children if child.dep_ in relations]


def _vote(tokens: list[Any], role: str) -> Votes:
    """On the head words alone. The linking rules find how far each argument reaches."""
    return ((token.i, token.i + 1, role) for token in tokens if token.tag_ not in ("WDT", "WP"))


# Arguments of the predicate


@tagging_rule
def subjects(instance: Instance) -> Votes:
    return _vote(_children(_predicate(instance), "nsubj"), AGENT)


@tagging_rule
def shared_subjects(instance: Instance) -> Votes:
    """The "we" of "we want to eat" and of "we sat and ate"."""
    verb = predicate = _predicate(instance)
    while not _children(verb, "nsubj", "nsubjpass") and verb.dep_ in ("xcomp", "conj", "advcl", "acomp"):
        verb = verb.head
    return _vote(_children(verb, "nsubj", "nsubjpass") if verb != predicate else [], AGENT)


@tagging_rule
def passive_agents(instance: Instance) -> Votes:
    for by in _children(_predicate(instance), "agent"):
        yield from _vote([by, *_children(by, "pobj")], AGENT)


@tagging_rule
def objects(instance: Instance) -> Votes:
    return _vote(_children(_predicate(instance), "dobj", "nsubjpass"), PATIENT)


@tagging_rule
def modified_nouns(instance: Instance) -> Votes:
    """The noun in "the car I bought", "a place called X" and "people who eat"."""
    predicate = _predicate(instance)
    if predicate.dep_ not in ("relcl", "acl") or (_children(predicate, "aux") and predicate.tag_ == "VB"):
        return iter(())
    is_acted_on = predicate.tag_ == "VBN" or any(
        subject.tag_ not in ("WDT", "WP") for subject in _children(predicate, "nsubj")
    )
    return _vote([predicate.head], PATIENT if is_acted_on else AGENT)


@tagging_rule
def liked_actions(instance: Instance) -> Votes:
    """The clause in "I would love to come"."""
    predicate = _predicate(instance)
    for clause in _children(predicate, "xcomp", "ccomp") if predicate.lemma_ in ("like", "love") else []:
        if clause.i > predicate.i:
            yield max(clause.left_edge.i, predicate.i + 1), clause.right_edge.i + 1, PATIENT


@tagging_rule
def negators(instance: Instance) -> Votes:
    return _vote(_children(_predicate(instance), "neg"), NEGATION)


# Words that are no argument


@tagging_rule
def the_verb(instance: Instance) -> Votes:
    return _vote([_predicate(instance)], "O")


@tagging_rule
def verb_modifiers(instance: Instance) -> Votes:
    relations = ("aux", "auxpass", "advmod", "cc", "mark", "npadvmod", "prep", "prt", "punct")
    return _vote(_children(_predicate(instance), *relations), "O")


@tagging_rule
def final_punctuation(instance: Instance) -> Votes:
    return _vote([token for token in instance.doc[-1:] if token.is_punct], "O")


# Tokens that belong together


@linking_rule
def noun_phrases(instance: Instance) -> Links:
    return ((chunk.start, chunk.end) for chunk in instance.doc.noun_chunks)


def _phrases(instance: Instance, *relations: str) -> Links:
    """From a noun to the far end of each such dependent, unless the predicate is in there."""
    for token in instance.doc:
        if token.dep_ in relations and token.head.pos_ in ("NOUN", "PROPN", "PRON", "NUM"):
            start, end = min(token.head.i, token.left_edge.i), max(token.head.i, token.right_edge.i) + 1
            if not start <= _predicate(instance).i < end:
                yield start, end


@linking_rule
def noun_modifiers(instance: Instance) -> Links:
    return _phrases(instance, "prep", "relcl", "acl", "appos")


@linking_rule
def coordination(instance: Instance) -> Links:
    return _phrases(instance, "conj")


@linking_rule
def possessives(instance: Instance) -> Links:
    return _phrases(instance, "poss")


@linking_rule
def hyphens(instance: Instance) -> Links:
    return ((token.i - 1, token.i + 2) for token in instance.tokens[1:-1] if token.tag_ == "HYPH")
