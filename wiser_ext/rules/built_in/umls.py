"""A dictionary rule over a user's own copy of the UMLS Metathesaurus."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from wiser_ext.core.errors import ConfigError, DataError, suggest
from wiser_ext.core.paths import expand_path, find_file
from wiser_ext.core.text_files import TextFile
from wiser_ext.documents.terms.concepts import Name
from wiser_ext.documents.terms.term_lists import Term
from wiser_ext.rules.base import Rule
from wiser_ext.rules.built_in.dictionaries import DictionaryMatcher

_FOLDER, _NAMES, _TYPES = "$WISER_DATA/umls", "MRCONSO.RRF", "MRSTY.RRF"


@Rule.register("umls")
class UmlsMatcher(DictionaryMatcher):
    """Votes on the names of UMLS's concepts. UMLS needs a licence, so without its files the rule is left out,
    with a warning.

    Args:
        name: The rule's name in tables and configs.
        semantic_types: From a semantic type's name or id, such as "T047", to the type to vote for.
        folder: Where MRCONSO.RRF and MRSTY.RRF are.
        language: UMLS's code for the names' language.
        min_length: Shorter names are skipped, since most of them are ordinary words too.
        helper: Cast no vote, and only let later rules read the output.

    Examples:
        >>> UmlsMatcher("diseases", {"T047": "Disease"}, folder="umls").left_out_because
        "it needs UMLS's MRCONSO.RRF and MRSTY.RRF in umls"
    """

    def __init__(
        self,
        name: str,
        semantic_types: dict[str, str],
        folder: str = _FOLDER,
        language: str = "ENG",
        min_length: int = 4,
        helper: bool = False,
    ) -> None:
        terms: list[Term] = []
        if files := umls_files(folder):
            names, types = files
            found = _terms(names, _labels_by_concept(types, semantic_types), language)
            terms = [term for term in found if len(term.text) >= min_length]
        else:
            self.left_out_because = f"it needs UMLS's {_NAMES} and {_TYPES} in {folder}"
        super().__init__(name, terms, uncased=True, helper=helper)

    def _data(self) -> dict[str, Any]:
        # UMLS's licence forbids passing its names on, so they are read from its files again.
        return {"listed": {}, "hashed": None}


def umls_files(folder: str = _FOLDER) -> tuple[Path, Path] | None:
    names, types = (_find(expand_path(folder), file) for file in (_NAMES, _TYPES))
    return (names, types) if names and types else None


def _find(folder: Path, name: str) -> Path | None:
    """UMLS installs its files under META."""
    places = (place / file for place in (folder, folder / "META") for file in (name, f"{name}.gz"))
    return next((find_file(path) for path in places if path.is_file()), None)


def _rows(path: Path, num_columns: int) -> Iterator[list[str]]:
    for number, line in TextFile(path).lines():
        cells = line.strip().split("|")
        if len(cells) >= num_columns:
            yield cells
        elif line.strip():
            raise DataError(
                f"{path}, line {number}: expected {num_columns} fields set apart by |. Copy the file again."
            )


def _labels_by_concept(path: Path, semantic_types: Mapping[str, str]) -> dict[str, set[str]]:
    wanted = {name.casefold(): label for name, label in semantic_types.items()}
    labels = defaultdict(set)
    known: set[str] = set()
    for concept, type_id, _, type_name, *_ in _rows(path, 4):
        known.update((type_id, type_name))
        if label := wanted.get(type_id.casefold()) or wanted.get(type_name.casefold()):
            labels[concept].add(label)
    for name in wanted.keys() - {name.casefold() for name in known}:
        raise ConfigError(f"{path} has no semantic type '{name}'. {suggest(name, known)}", "semantic_types")
    return labels


def _terms(path: Path, labels: Mapping[str, set[str]], language: str) -> Iterator[Term]:
    for cells in _rows(path, 17):
        concept, name_language, name, suppressed = cells[0], cells[1], cells[14], cells[16]
        if concept in labels and name_language == language and suppressed == "N":
            yield from (Term(Name.of(name, concept), label) for label in labels[concept])
