"""More parts, other senses and boundaries, to run after `rules.laptop` (clean track)."""

from wiser_ext.rules import DependencyRule, DictionaryMatcher, NounChunkLinker, PatternRule, RegexRule

ASPECT = "Aspect"

more_parts = DictionaryMatcher(
    "more_parts",
    """adapter aluminum app bios bluetooth browser cable camera casing cord cpu disk drive driver
    ethernet firewire gpu gui hdd hdmi headphone interface jack lid microphone monitor pad resolution setup
    specification ssd usb volume wifi wireless""".split(),
    uncased=True,
    match_lemmas=True,
    i_label=ASPECT,
)
programs = RegexRule(
    "programs",
    r"\b(garage ?band|safari|firefox|chrome|linux|ubuntu|excel|powerpoint|(snow |mountain )?(leopard|lion)"
    r"|(mac )?os ?x|win(dows)? ?(\d+|xp|vista))\b",
    ASPECT,
    uncased=True,
)

# Other senses of words that the dictionary lists

# "I use it", but not "easy to use"
verbs_with_objects = DependencyRule(
    "verbs_with_objects",
    [
        [
            {"RIGHT_ID": "verb", "RIGHT_ATTRS": {"LOWER": {"IN": ["use", "charge"]}}},
            {"LEFT_ID": "verb", "REL_OP": ">", "RIGHT_ID": "object", "RIGHT_ATTRS": {"DEP": "dobj"}},
        ]
    ],
    "O",
    target="verb",
)
phrasal_verbs = PatternRule(
    "phrasal_verbs",
    [
        [{"LOWER": "look"}, {"LOWER": {"IN": ["at", "for", "into", "back", "no", "like", "forward"]}}],
        [{"LOWER": "built"}, {"LOWER": {"IN": ["in", "-"]}}],
    ],
    "O",
    context=(0, 1),
)

# Boundaries

# "battery problem" and "year warranty" name no aspect beyond their other word.
no_part_of_a_name = DictionaryMatcher(
    "no_part_of_a_name",
    "problem issue failure flaw malfunction user hour year".split(),
    uncased=True,
    match_lemmas=True,
    i_label="O",
)
noun_chunks = NounChunkLinker("noun_chunks", modifiers=["NOUN", "PROPN"])
