"""Drugs and conditions in the bundled sample. These rules need no spaCy model."""

from collections.abc import Iterator

from wiser_ext.rules import DictionaryMatcher, Instance, RegexRule, linking_rule, tagging_rule

common_drugs = DictionaryMatcher(
    "common_drugs",
    """allopurinol amlodipine aspirin clopidogrel codeine digoxin furosemide heparin ibuprofen insulin
    levothyroxine lithium metformin methotrexate morphine naproxen paracetamol prednisolone sertraline
    warfarin""".split(),
    uncased=True,
    i_label="Drug",
)

common_conditions = DictionaryMatcher(
    "common_conditions",
    [
        *"""anxiety asthma bleeding constipation cough depression diabetes diarrhea dizziness eczema edema
        epilepsy fatigue fever gout headache hypertension insomnia migraine nausea pneumonia
        psoriasis rash seizure sepsis stroke vomiting""".split(),
        "atrial fibrillation",
    ],
    uncased=True,
    i_label="Condition",
)

drug_stems = RegexRule(
    "drug_stems",
    r"\w+(azepam|azole|cillin|floxacin|mab|micin|mycin|olol|platin|pril|sartan|statin|vir)\b",
    "Drug",
)

condition_endings = RegexRule(
    "condition_endings", r"\w+(algia|cardia|emia|itis|oma|osis|pathy|penia)\b", "Condition"
)

condition_heads = RegexRule(
    "condition_heads", r"\b(cancer|disease|failure|infection|pain|syndrome)\b", "Condition"
)


@tagging_rule
def cue_phrases(instance: Instance) -> Iterator[tuple[int, int, str]]:
    """The word after "treated with" is a drug, and the word after "history of" is a condition."""
    cues = {
        "Drug": [
            "treated with",
            "started on",
            "was given",
            "dose of",
            "received",
            "takes",
            "taking",
            "allergic to",
        ],
        "Condition": ["history of", "diagnosed with", "presented with", "suffers from", "developed"],
    }
    for token in instance.tokens:
        before = " ".join(instance.words[max(token.i - 2, 0) : token.i]).lower()
        for label, phrases in cues.items():
            if before.endswith(tuple(phrases)) and not token.is_stop:
                yield token.i, token.i + 1, label


@tagging_rule
def prescribed_subjects(instance: Instance) -> Iterator[tuple[int, int, str]]:
    """The X in "X was prescribed"."""
    verbs = ("added", "prescribed", "started", "stopped", "withdrawn")
    for token in instance.tokens[:-2]:
        following = instance.words[token.i + 1 : token.i + 3]
        if following[0] == "was" and following[1] in verbs and not token.is_stop and token.text != "patient":
            yield token.i, token.i + 1, "Drug"


@tagging_rule
def function_words(instance: Instance) -> list[str]:
    return ["O" if token.is_stop or token.is_punct else "ABS" for token in instance.tokens]


look_alikes = DictionaryMatcher("look_alikes", ["diagnosis", "prognosis"], i_label="O")


@linking_rule
def modifier_and_head(instance: Instance) -> Iterator[tuple[int, int]]:
    """The word before a head such as "cancer" belongs to it: "breast cancer"."""
    for start, end, _ in instance.spans("condition_heads"):
        if start > 0 and instance.tokens[start - 1].is_alpha and not instance.tokens[start - 1].is_stop:
            yield start - 1, end
