"""Open vocabularies in the place of UMLS, to run after `rules.bc5cdr`. They need the extra `ontologies`."""

from wiser_ext.rules import AbbreviationRule, DictionaryMatcher, open_vocabulary


def _usable(names: list[str]) -> list[str]:
    """Short names are abbreviations, which the lists give in lower case."""
    too_general = ("disease", "diseases", "syndrome", "syndromes")
    return [name for name in names if len(name) > 4 and name not in too_general]


drugs = DictionaryMatcher("drugs", _usable(open_vocabulary("drugs")), uncased=True, i_label="Chemical")
mesh_diseases = DictionaryMatcher(
    "mesh_diseases", _usable(open_vocabulary("diseases")), uncased=True, i_label="Disease"
)
mesh_abbreviations = AbbreviationRule("mesh_abbreviations", ["drugs", "mesh_diseases"], others_outside=False)
