"""What a user would redact Spanish notes with, without us: Presidio, set up for that language."""

import importlib.util
from collections.abc import Callable, Sequence
from typing import Any

SPANISH_MODEL = "es_core_news_md"
# The types of meddocan for which Presidio has a recogniser.
KNOWN_TYPES = frozenset(
    """NOMBRE_SUJETO_ASISTENCIA NOMBRE_PERSONAL_SANITARIO CALLE TERRITORIO PAIS HOSPITAL INSTITUCION
    CENTRO_SALUD FECHAS CORREO_ELECTRONICO NUMERO_TELEFONO NUMERO_FAX""".split()
)

_MONTH = "(?:enero|febrero|marzo|abril|mayo|junio|julio|agosto|sep?tiembre|octubre|noviembre|diciembre)"
# Presidio has no patterns for these in Spanish. They were written on the dev split.
_PATTERNS = {
    "DATE_TIME": [
        rf"\b(?:\d\d? de |mes de )?{_MONTH}(?:(?: del?)?(?: año)?[ -]\d{{4}})?\b",
        r"\b(?:año )?(?:19|20)\d\d\b",
    ],
    "LOCATION": [
        r"\b(?:E-)?\d{5}\b",
        r"(?:\b(?:calle|avenida|avda?|av|plaza|paseo|ronda|carrer|carretera|ctra)\b\.?|\bc/)[^\n\d]{2,45}(?:\d+|s/n)"
        r"(?:[, ]+(?:\d\d?[ºª]? ?[a-h]?|[a-h]|izq\w*|der\w*|dcha|bajo)\b)*",
    ],
}
_ENTITIES = {"PER": "PERSON", "LOC": "LOCATION", "ORG": "ORGANIZATION", "MISC": "NRP"}
_NOT_NEEDED = ("tok2vec", "morphologizer", "parser", "attribute_ruler", "lemmatizer")
_BATCH_SIZE = 32

Ranges = list[tuple[int, int]]


def has_presidio() -> bool:
    return all(importlib.util.find_spec(name) for name in ("presidio_analyzer", SPANISH_MODEL))


def spanish_presidio() -> Callable[[Sequence[str]], list[Ranges]]:
    """Gives a function from texts to the ranges that it hides. Every finding counts, whatever its score."""
    import presidio_analyzer as presidio
    from presidio_analyzer.nlp_engine import NerModelConfiguration, SpacyNlpEngine

    engine = SpacyNlpEngine(
        [{"lang_code": "es", "model_name": SPANISH_MODEL}],
        NerModelConfiguration(model_to_presidio_entity_mapping=_ENTITIES, labels_to_ignore=[]),
    )
    engine.load()
    # The other parts serve only to raise scores, and would make it twice as slow.
    engine.nlp["es"].select_pipes(disable=_NOT_NEEDED)
    registry = presidio.RecognizerRegistry(_recognisers(), supported_languages=["es"])
    analyzer = presidio.AnalyzerEngine(registry, engine, supported_languages=["es"])

    def hidden_in(texts: Sequence[str]) -> list[Ranges]:
        results = presidio.BatchAnalyzerEngine(analyzer).analyze_iterator(texts, "es", _BATCH_SIZE)
        return [[(result.start, result.end) for result in in_text] for in_text in results]

    return hidden_in


def _recognisers() -> list[Any]:
    from presidio_analyzer import Pattern, PatternRecognizer, predefined_recognizers as built_in

    # Its own recogniser of mails would fetch a list of domains from the network.
    patterns = {"EMAIL_ADDRESS": built_in.EmailRecognizer.PATTERNS}
    patterns |= {
        name: [Pattern(name, pattern, 0.5) for pattern in listed] for name, listed in _PATTERNS.items()
    }
    return [
        built_in.SpacyRecognizer(supported_language="es", supported_entities=list(_ENTITIES.values())),
        built_in.PhoneRecognizer(supported_language="es", supported_regions=["ES"], leniency=0),
        built_in.DateRecognizer(supported_language="es"),
        built_in.EsNifRecognizer(),
        built_in.EsNieRecognizer(),
        *(
            PatternRecognizer(name, supported_language="es", patterns=listed)
            for name, listed in patterns.items()
        ),
    ]
