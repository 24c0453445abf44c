"""Rules beyond the paper's, to run after `rules.bc5cdr`. They need the extra `ontologies` (clean track)."""

from wiser_ext.rules import AbbreviationRule, DictionaryMatcher, RegexRule, open_vocabulary

CHEMICAL, DISEASE = "Chemical", "Disease"

# Short names are abbreviations, which the lists give in lower case.
drugs = DictionaryMatcher(
    "drugs", [name for name in open_vocabulary("drugs") if len(name) > 4], uncased=True, i_label=CHEMICAL
)
_TOO_GENERAL = ("disease", "diseases", "syndrome", "syndromes")
mesh_diseases = DictionaryMatcher(
    "mesh_diseases",
    [name for name in open_vocabulary("diseases") if len(name) > 4 and name not in _TOO_GENERAL],
    uncased=True,
    i_label=DISEASE,
)
disease_adjectives = RegexRule(
    "disease_adjectives",
    r"\b(anxiety|ischa?emi[ac]|hypertensive|hypotensive|epileptic|diabetic|psychotic|cholestatic"
    r"|\w+toxic(?<!cytotoxic))\b",
    DISEASE,
    uncased=True,
)
look_alikes = RegexRule(
    "look_alikes",
    r"\b(ana?esthesia|examine[ds]?|medicine|contrast|saline|systemic|\w+ergic)\b",
    "O",
    uncased=True,
)
more_abbreviations = AbbreviationRule(
    "more_abbreviations",
    ["core_chemicals", "core_diseases", "drugs", "mesh_diseases", "chemical_endings", "disease_endings"],
    others_outside=False,
)
