"""Edit a rule, run `wiser label`, and see what changed."""

from pathlib import Path

from wiser_ext import AbbreviationRule, DictionaryMatcher

HERE = Path(__file__).parent

# Frequent words of your text:
#   given, takes, started, history, received, developed, patient, hypertension, treated, stopped
#   admitted, pain, diabetes, morning, acute, penicillin, withdrawn, added, starting, fever
#   cough, diagnosed, prescribed, showed, disease, epilepsy, family, cancer, sertraline, weeks
#   taking, gout, atrial, fibrillation, morphine, insomnia, began, metformin, type, lisinopril
#   amoxicillin, sinusitis, warfarin, episode, bleeding, asthma, uses, salbutamol, needed, pneumonia
#   ceftriaxone, rash, cleared, atorvastatin, lower, cholesterol, nausea, days, codeine, denies

# List terms of each type, as in ["one term", "another"], or name a file of them, as in HERE / "terms.txt".
TERMS = {
    "Drug": [],
    "Condition": [],
}
dictionaries = [
    DictionaryMatcher(f"{label.lower()}_terms", terms, uncased=True, i_label=label)
    for label, terms in TERMS.items()
]

# After "a long term (LT)", each LT in that document has the term's type.
abbreviations = AbbreviationRule("abbreviations", [rule.name for rule in dictionaries])

from wiser_ext import ConsistencyRule, MinedPhraseLinker, RegexRule

drugs = DictionaryMatcher("drugs", ["aspirin", "metformin", "warfarin"], uncased=True, i_label="Drug")
conditions = DictionaryMatcher("conditions", ["asthma", "diabetes", "gout"], i_label="Condition")
endings = RegexRule("endings", r"\w+itis", "Condition")
again = ConsistencyRule("again", ["endings"], scope="corpus")
phrases = MinedPhraseLinker("phrases", min_count=2)
