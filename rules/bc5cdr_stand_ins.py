"""Open vocabularies in the place of UMLS, to run after `rules.bc5cdr`. They need the extra `ontologies`."""

from typing import Literal

from wiser_ext.rules import AbbreviationRule, DictionaryMatcher, open_vocabulary


def _names(vocabulary: Literal["diseases", "drugs"]) -> list[str]:
    """Short names are abbreviations, which the lists give in lower case."""
    too_general = ("disease", "diseases", "syndrome", "syndromes")
    return [name for name in open_vocabulary(vocabulary) if len(name) > 4 and name not in too_general]


drugs = DictionaryMatcher("drugs", _names("drugs"), uncased=True, i_label="Chemical")
mesh_diseases = DictionaryMatcher("mesh_diseases", _names("diseases"), uncased=True, i_label="Disease")
mesh_abbreviations = AbbreviationRule("mesh_abbreviations", ["drugs", "mesh_diseases"], others_outside=False)
