"""Rules beyond the paper's, to run after `rules.ncbi`. They need the extra `ontologies` (clean track)."""

from wiser_ext.rules import (
    AbbreviationRule,
    ConsistencyRule,
    DictionaryMatcher,
    PatternRule,
    RegexRule,
    open_vocabulary,
)

DISEASE = "Disease"

_TOO_GENERAL = ("disease", "diseases", "syndrome", "syndromes")
mesh_diseases = DictionaryMatcher(
    "mesh_diseases",
    # Short names are abbreviations, which the lists give in lower case.
    [name for name in open_vocabulary("diseases") if len(name) > 4 and name not in _TOO_GENERAL],
    uncased=True,
    i_label=DISEASE,
)
phenotypes = DictionaryMatcher(
    "phenotypes",
    [name for name in open_vocabulary("phenotypes") if len(name) > 5],
    uncased=True,
    i_label=DISEASE,
)

# "deficiency of the enzyme ferrochelatase"
deficiency_of = PatternRule(
    "deficiency_of",
    [
        [
            {"LOWER": {"IN": ["deficiency", "deficiencies"]}},
            {"LOWER": "of"},
            {"LOWER": "the", "OP": "?"},
            {
                "IS_STOP": False,
                "POS": {"NOT_IN": ["VERB", "PUNCT"]},
                "LOWER": {"NOT_IN": ["activity"]},
                "OP": "+",
            },
        ]
    ],
    DISEASE,
)
inheritance = RegexRule(
    "inheritance",
    r"\b(autosomal (dominant|recessive)|X-linked( dominant| recessive)?) (disease|disorder)s?\b",
    DISEASE,
    uncased=True,
)

_NAMING_RULES = [
    *("core_terms", "mesh_diseases", "phenotypes", "cancer_words", "disease_endings"),
    *("named_compounds", "ailing_body_parts"),
]
more_abbreviations = AbbreviationRule("more_abbreviations", _NAMING_RULES, others_outside=False)
same_in_abstract = ConsistencyRule("same_in_abstract", [*_NAMING_RULES, "abbreviations"], uncased=True)
# For abstracts that use an abbreviation without defining it.
known_abbreviations = ConsistencyRule(
    "known_abbreviations", ["abbreviations", "more_abbreviations"], scope="corpus", min_count=3, min_share=0.3
)
