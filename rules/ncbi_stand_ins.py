"""Open vocabularies in the place of UMLS, to run after `rules.ncbi`. They need the extra `ontologies`."""

from wiser_ext.rules import AbbreviationRule, DictionaryMatcher, open_vocabulary

_TOO_GENERAL = ("disease", "diseases", "syndrome", "syndromes")
mesh_diseases = DictionaryMatcher(
    "mesh_diseases",
    # Short names are abbreviations, which the list gives in lower case.
    [name for name in open_vocabulary("diseases") if len(name) > 4 and name not in _TOO_GENERAL],
    uncased=True,
    i_label="Disease",
)
mesh_abbreviations = AbbreviationRule("mesh_abbreviations", ["mesh_diseases"], others_outside=False)
