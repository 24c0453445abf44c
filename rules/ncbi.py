"""Disease mentions in PubMed abstracts. Nothing here comes from dev or test labels (clean track).

Needs `en_core_web_sm`, and AutoNER's `dict_core.txt` under $WISER_DATA/dictionaries/ncbi-disease.
"""

from collections.abc import Iterator

from wiser_ext.rules import (
    AbbreviationRule,
    DictionaryMatcher,
    Instance,
    NgramLinker,
    RegexRule,
    SimilarityLinker,
    UmlsMatcher,
    linking_rule,
    read_terms,
    tagging_rule,
)

Votes = Iterator[tuple[int, int, str]]
Links = Iterator[tuple[int, int]]

DISEASE = "Disease"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Dictionaries

_CORE = [term.text for term in read_terms("$WISER_DATA/dictionaries/ncbi-disease/dict_core.txt")]

# Abbreviations such as AS and AT are ordinary words in lower case.
core_terms = DictionaryMatcher(
    "core_terms", [t for t in _CORE if not t.isupper()], uncased=True, i_label=DISEASE
)
core_abbreviations = DictionaryMatcher(
    "core_abbreviations", [t for t in _CORE if t.isupper()], i_label=DISEASE
)

umls_diseases = UmlsMatcher("umls_diseases", {"Disease or Syndrome": DISEASE})
body_parts = DictionaryMatcher(
    "body_parts",
    _words(
        """adrenal bladder blood bone bowel brain breast cardiac cardiovascular cerebellar cerebral cervical
        colon colorectal corneal craniofacial cutaneous endometrial esophageal eye gastric
        gastrointestinal genital heart hepatic intestinal kidney limb liver lung lymphoid mammary
        muscle muscular neurologic neurological neuromuscular ocular ovarian pancreatic pituitary
        prostate pulmonary rectal renal retinal skeletal skin spinal stomach testicular thyroid
        uterine vascular"""
    ),
    uncased=True,
    helper=True,
)


# Words that name a disease

_CANCER_WORDS = _words("cancer tumor tumour neoplasm neoplasia malignancy")
_CANCER_ENDINGS = ("oma", "omata", "omatosis", "leukemia", "leukaemia")
_DISEASE_ENDINGS = (
    *("algia", "cardia", "cephaly", "edema", "emia", "itis", "lepsy", "osis", "pathy", "penia"),
    *("phrenia", "plasia", "plegia", "taxia", "tonia", "trophy", "uria", "gonadism", "thyroidism"),
)
_NOT_DISEASES = _words(
    """apoptosis diagnosis endocytosis exocytosis meiosis mitosis phagocytosis prognosis zygosis cytoplasma
    soma stroma"""
)
_DISEASE_HEADS = _words("deficiency disease disorder lesion syndrome")
_BODY_AILMENTS = (
    _CANCER_WORDS
    | _DISEASE_HEADS
    | _words(
        """abnormality anomaly atrophy carcinoma cyst damage defect degeneration dysfunction failure
        impairment injury insufficiency malformation polyp weakness"""
    )
)
# Adjectives that are part of a disease's name, unlike "severe" or "rare".
_NAMING_ADJECTIVES = _words(
    """autoimmune autosomal congenital developmental dominant familial genetic hereditary inherited
    lysosomal metabolic mitochondrial neurodegenerative recessive"""
)


@tagging_rule
def cancer_words(instance: Instance) -> Votes:
    for token in instance.tokens:
        lemma = token.lemma_.lower()
        if lemma in _CANCER_WORDS or (lemma.endswith(_CANCER_ENDINGS) and lemma not in _NOT_DISEASES):
            yield token.i, token.i + 1, DISEASE


@tagging_rule
def disease_endings(instance: Instance) -> Votes:
    for token in instance.tokens:
        lemma = token.lemma_.lower()
        if lemma.endswith(_DISEASE_ENDINGS) and lemma not in _NOT_DISEASES:
            yield token.i, token.i + 1, DISEASE


@tagging_rule
def named_compounds(instance: Instance) -> Votes:
    """Nouns and naming adjectives before a head such as "deficiency": "factor VII deficiency"."""
    for head in instance.tokens:
        if head.lemma_.lower() in _DISEASE_HEADS:
            start = head.i
            while start > 0 and (
                instance.tokens[start - 1].dep_ == "compound"
                or instance.tokens[start - 1].lower_ in _NAMING_ADJECTIVES
            ):
                start -= 1
            if start < head.i:
                yield start, head.i + 1, DISEASE


@tagging_rule
def ailing_body_parts(instance: Instance) -> Votes:
    """A body part before a word for what ails it: "renal failure"."""
    for start, end, _ in instance.spans("body_parts"):
        if end < len(instance) and instance.tokens[end].lemma_.lower() in _BODY_AILMENTS:
            yield start, end + 1, DISEASE


deficient = RegexRule("deficient", r"\b[A-Z][A-Z\d]+[- ]deficient\b", DISEASE)


# Abbreviations that the abstract defines, as in "myotonic dystrophy (DM)"

abbreviations = AbbreviationRule(
    "abbreviations",
    [
        "core_terms",
        "umls_diseases",
        "cancer_words",
        "disease_endings",
        "named_compounds",
        "ailing_body_parts",
    ],
)

# Words that are no part of a disease's name


@tagging_rule
def stop_words(instance: Instance) -> Votes:
    for token in instance.tokens:
        if token.is_stop and not token.is_upper:
            yield token.i, token.i + 1, "O"


@tagging_rule
def punctuation(instance: Instance) -> Votes:
    for token in instance.tokens:
        if token.is_punct and token.text != "-":
            yield token.i, token.i + 1, "O"


@tagging_rule
def other_parts_of_speech(instance: Instance) -> Votes:
    for token in instance.tokens:
        if token.pos_ in ("VERB", "AUX", "ADV", "ADP", "DET", "PRON", "SCONJ") and token.is_lower:
            yield token.i, token.i + 1, "O"


genetics_words = DictionaryMatcher(
    "genetics_words",
    _words("allele carrier case family gene individual locus mouse mutation patient phenotype region"),
    uncased=True,
    match_lemmas=True,
    i_label="O",
)

# These are about a gene, not about a tumour.
gene_classes = RegexRule("gene_classes", r"tumou?r[- ](suppressor|necrosis)", "O", uncased=True)


# Tokens that belong together


@linking_rule
def possessives(instance: Instance) -> Links:
    for token in instance.tokens[1:-1]:
        if token.lower_ in ("'s", "’s"):
            yield token.i - 1, token.i + 2


@linking_rule
def hyphens(instance: Instance) -> Links:
    """Both sides of a hyphen, unless the second only relates the first to something else."""
    relations = _words("affected associated causing derived free like linked prone related specific")
    for token in instance.tokens[1:-1]:
        if token.text == "-" and instance.tokens[token.i + 1].lower_ not in relations:
            yield token.i - 1, token.i + 2


repeated_bigrams = NgramLinker("repeated_bigrams", n=2, min_count=6)
similar_neighbours = SimilarityLinker("similar_neighbours", threshold=0.7)


@linking_rule
def naming_adjectives(instance: Instance) -> Links:
    for token in instance.tokens[:-1]:
        if token.lower_ in _NAMING_ADJECTIVES:
            yield token.i, token.i + 2
