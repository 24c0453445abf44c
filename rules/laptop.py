"""Aspects of a laptop in reviews. Nothing here comes from dev or test labels (clean track).

Needs `en_core_web_sm`, and AutoNER's `dict_core.txt` under $WISER_DATA/dictionaries/laptop-review.
"""

from collections.abc import Iterator

from wiser_ext.rules import (
    DictionaryMatcher,
    Instance,
    RegexRule,
    SimilarityLinker,
    linking_rule,
    tagging_rule,
)

ASPECT = "Aspect"

core_terms = DictionaryMatcher(
    "core_terms", "$WISER_DATA/dictionaries/laptop-review/dict_core.txt", uncased=True, i_label=ASPECT
)

parts_and_qualities = DictionaryMatcher(
    "parts_and_qualities",
    """application battery button charger cost design display fan feature graphic hinge key keyboard memory
    motherboard mouse performance port price processor program screen size software speaker speed
    touchpad trackpad warranty webcam weight""".split(),
    uncased=True,
    match_lemmas=True,
    i_label=ASPECT,
)

apple_programs = RegexRule(
    "apple_programs", r"\bi(Chat|Life|Movie|Photo|Tunes|Works?)\b", ASPECT, uncased=True
)

the_laptop_itself = DictionaryMatcher(
    "the_laptop_itself",
    "computer laptop machine macbook netbook notebook one pc product thing unit".split(),
    uncased=True,
    match_lemmas=True,
    i_label="O",
)


@tagging_rule
def complaint_objects(instance: Instance) -> Iterator[tuple[int, int, str]]:
    """The X in "a problem with the X" and "replace the X"."""
    cues = ("problem with the", "issue with the", "trouble with the", "replace the")
    is_laptop = instance.tags("the_laptop_itself")
    for token in instance.tokens:
        before = " ".join(word.lemma_.lower() for word in instance.tokens[max(token.i - 3, 0) : token.i])
        if before.endswith(cues) and token.pos_ == "NOUN" and is_laptop[token.i] != "O":
            yield token.i, token.i + 1, ASPECT


@tagging_rule
def function_words(instance: Instance) -> list[str]:
    return ["O" if token.is_stop or token.is_punct else "ABS" for token in instance.tokens]


@tagging_rule
def pronouns_and_adverbs(instance: Instance) -> list[str]:
    return ["O" if token.pos_ in ("PRON", "ADV") else "ABS" for token in instance.tokens]


@linking_rule
def compounds(instance: Instance) -> Iterator[tuple[int, int]]:
    """A noun that modifies the next one: "battery life"."""
    for token in instance.tokens[:-1]:
        if token.dep_ == "compound":
            yield token.i, token.i + 2


@linking_rule
def capitalised_pairs(instance: Instance) -> Iterator[tuple[int, int]]:
    """Names such as "Microsoft Office" and "Windows 7", but not in a review that is shouted."""
    if not instance.text.isupper():
        for token in instance.tokens[1:-1]:
            following = instance.tokens[token.i + 1]
            if token.is_title and not token.is_stop and (following.is_title or following.is_digit):
                yield token.i, token.i + 2


similar_neighbours = SimilarityLinker("similar_neighbours", threshold=0.7)
