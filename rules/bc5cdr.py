"""Chemicals and diseases in PubMed abstracts. Nothing here comes from dev or test labels (clean track).

Needs `en_core_web_sm`, and AutoNER's `dict_core.txt` under $WISER_DATA/dictionaries/bc5cdr.
"""

from collections.abc import Iterator

from wiser_ext.rules import (
    AbbreviationRule,
    DictionaryMatcher,
    Instance,
    NgramLinker,
    RegexRule,
    UmlsMatcher,
    linking_rule,
    read_terms,
    tagging_rule,
)

Votes = Iterator[tuple[int, int, str]]
Links = Iterator[tuple[int, int]]

CHEMICAL, DISEASE = "Chemical", "Disease"


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


# Dictionaries

_CORE = read_terms("$WISER_DATA/dictionaries/bc5cdr/dict_core.txt")


def _core(label: str, short: bool) -> list[str]:
    """Short terms and abbreviations, such as NO, are ordinary words in another case."""
    return [t.text for t in _CORE if t.label == label and (len(t.text) <= 3 or t.text.isupper()) == short]


core_chemicals = DictionaryMatcher("core_chemicals", _core(CHEMICAL, False), uncased=True, i_label=CHEMICAL)
core_diseases = DictionaryMatcher("core_diseases", _core(DISEASE, False), uncased=True, i_label=DISEASE)
core_short_chemicals = DictionaryMatcher("core_short_chemicals", _core(CHEMICAL, True), i_label=CHEMICAL)
core_short_diseases = DictionaryMatcher("core_short_diseases", _core(DISEASE, True), i_label=DISEASE)

umls_elements = UmlsMatcher("umls_elements", {"Element, Ion, or Isotope": CHEMICAL})
umls_organic_chemicals = UmlsMatcher("umls_organic_chemicals", {"Organic Chemical": CHEMICAL})
umls_antibiotics = UmlsMatcher("umls_antibiotics", {"Antibiotic": CHEMICAL})
umls_diseases = UmlsMatcher("umls_diseases", {"Disease or Syndrome": DISEASE})

# Words that name a chemical

# Stems of generic drug names, and endings of chemical nomenclature.
_CHEMICAL_ENDINGS = _any_of(
    """adol afil amide amine amycin apine arabine asone azepam azide azine azocine azolam azole azoline azone
    barbital barbitone bicin caine cillin conium coxib curium curonium cycline dipine dopa dronate drine dine
    fenac fentanil floxacin flurane formin fibrate gliptin glitazone icine idone imus inib isone
    itabine ithromycin mab micin mide mustine mycin nazine navir olol olone omycin onazole onium
    oprost orphan orphine orphone oxetine oxin parin peridol phylline platin pramine pride pril prine profen
    quine ronium sartan semide setron sporine? statin sterone steride taxel tecan terol thiazide
    tidine tinib triptan triptyline tropine trexate uracil vudine vir xacin zapine zepine zosin
    aldehyde anol ylene oxide chloride bromide sulfate sulphate nitrate phosphate acetate carbonate"""
)
chemical_endings = RegexRule(
    "chemical_endings", rf"\b[a-z]{{2,}}{_CHEMICAL_ENDINGS}s?\b", CHEMICAL, uncased=True
)
elements = DictionaryMatcher(
    "elements",
    """aluminum aluminium arsenic barium cadmium calcium cobalt copper fluoride iodine iron lithium magnesium
    manganese mercury nitrogen oxygen phosphorus platinum potassium selenium sodium zinc""".split(),
    uncased=True,
    i_label=CHEMICAL,
)
vitamins = RegexRule("vitamins", r"\b[Vv]itamin [A-K]\d{0,2}\b", CHEMICAL)
acids = RegexRule("acids", r"\b(?!\w*nucleic)[a-z]+ic acids?\b", CHEMICAL, uncased=True)


@tagging_rule
def inducers(instance: Instance) -> Votes:
    """The X in "X-induced", unless it is an everyday word such as "drug" or "stress"."""
    everyday = """anesthesia chemotherapy diet drug exercise ischemia radiation seizure shock stress
    stimulation surgery therapy treatment""".split()
    for token in instance.tokens[:-2]:
        is_inducer = instance.words[token.i + 1 : token.i + 3] == ("-", "induced")
        if is_inducer and token.is_alpha and not token.is_stop and token.lower_ not in everyday:
            yield token.i, token.i + 1, CHEMICAL


# Words that name a disease

_DISEASE_ENDINGS = _any_of(
    """a?emia a?emic algesia algia arrhythmia cardia edema esthesia(?<!anesthesia) itis kinesia lepsy
    oma pathy penia phrenia plasia plegia rrha?ge rrho?ea taxia thermia tonia toxicity trophy uria osis"""
)
_NOT_DISEASES = _any_of("analgesia apoptosis diagnosis meiosis mitosis prognosis stroma academic")
disease_endings = RegexRule(
    "disease_endings", rf"\b(?!{_NOT_DISEASES}\b)[a-z]{{2,}}{_DISEASE_ENDINGS}s?\b", DISEASE, uncased=True
)
disease_prefixes = RegexRule(
    "disease_prefixes",
    r"\b(?:hyper|hypo|dys|brady|tachy)[a-z]+(?:ia|ism|nsion|nsive|activity|sensitivity)s?\b",
    DISEASE,
    uncased=True,
)
_ORGANS = _any_of(
    """bladder brain cardiac cardiovascular cerebral cognitive coronary heart hepatic kidney liver lung memory
    mitochondrial motor muscle myocardial nerve neurologic neurological neuronal psychiatric pulmonary renal
    respiratory sexual vascular visual"""
)
_AILMENTS = _any_of(
    """arrest cancer damage deficit disease disorder disturbance dysfunction failure impairment infarction
    injury insufficiency ischemia lesion necrosis toxicity"""
)
ailing_organs = RegexRule(
    "ailing_organs",
    rf"\b(?:(?:acute|chronic) (?=renal|kidney|liver))?{_ORGANS} {_AILMENTS}s?\b",
    DISEASE,
    uncased=True,
)
named_diseases = RegexRule(
    "named_diseases", r"\b[A-Z][a-z]+(?:-[A-Z][a-z]+)?(?:'s (?:disease|syndrome)| syndrome)\b", DISEASE
)

abbreviations = AbbreviationRule(
    "abbreviations",
    [
        *("core_chemicals", "core_diseases", "umls_organic_chemicals", "umls_antibiotics", "umls_diseases"),
        *(
            "chemical_endings",
            "acids",
            "disease_endings",
            "disease_prefixes",
            "ailing_organs",
            "named_diseases",
        ),
    ],
)

# Words that are no part of a name


@tagging_rule
def stop_words(instance: Instance) -> list[str]:
    return ["O" if token.is_stop and token.is_lower else "ABS" for token in instance.tokens]


@tagging_rule
def punctuation(instance: Instance) -> list[str]:
    return ["O" if token.is_punct and token.text != "-" else "ABS" for token in instance.tokens]


@tagging_rule
def other_parts_of_speech(instance: Instance) -> list[str]:
    others = ("ADP", "ADV", "AUX", "DET", "PRON", "SCONJ")
    return ["O" if token.pos_ in others and token.is_lower else "ABS" for token in instance.tokens]


trial_words = DictionaryMatcher(
    "trial_words",
    """administration associated dose drug effect group induced infusion injection level patient rat receptor
    related therapy treated treatment""".split(),
    uncased=True,
    match_lemmas=True,
    i_label="O",
)

# Tokens that belong together


@linking_rule
def possessives(instance: Instance) -> Links:
    for token in instance.tokens[1:-1]:
        if token.lower_ == "'s" and instance.tokens[token.i - 1].is_title:
            yield token.i - 1, token.i + 2


@linking_rule
def locants(instance: Instance) -> Links:
    """What a hyphen ties to the front of a chemical's name: "5-fluorouracil", "L-dopa"."""
    prefixes = "alpha beta gamma delta cis trans d l n o p s methyl".split()
    for token in instance.tokens[:-2]:
        if instance.words[token.i + 1] == "-" and (token.lower_ in prefixes or token.text[0].isdigit()):
            yield token.i, token.i + 3


repeated_bigrams = NgramLinker("repeated_bigrams", n=2, min_count=6)
