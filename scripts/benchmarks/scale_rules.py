"""Rules of every kind that needs no trained model, for measuring scale. They are not tuned for a score."""

from wiser_ext import (
    AbbreviationRule,
    ConsistencyRule,
    DictionaryMatcher,
    Instance,
    NgramLinker,
    RegexRule,
    tagging_rule,
)

terms = DictionaryMatcher("terms", "$WISER_DATA/dictionaries/bc5cdr/dict_core.txt", uncased=True)
diseases = DictionaryMatcher(
    "diseases", "$WISER_DATA/dictionaries/ncbi-disease/dict_core.txt", i_label="Disease"
)
disease_endings = RegexRule("disease_endings", r"\b\w+(itis|oma|emia|pathy)\b", "Disease")
chemical_endings = RegexRule("chemical_endings", r"\b\w+(azole|mycin|amine|olol)\b", "Chemical")
abbreviations = AbbreviationRule("abbreviations", ["terms", "diseases"])
known_abbreviations = ConsistencyRule("known_abbreviations", ["abbreviations"], scope="corpus", min_count=3)
repeated = NgramLinker("repeated", min_count=2)


@tagging_rule
def function_words(instance: Instance) -> list[str]:
    return ["O" if token.is_stop or token.is_punct else "ABS" for token in instance.tokens]
