"""The layers that a WebAnno TSV file declares, and which of their columns hold types and concepts."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from wiser_ext.core.errors import DataError, suggest
from wiser_ext.documents.readers.source import Source

NO_VALUE = "*"  # An annotation is there, and this feature of it is not set.

_LAYER = re.compile(r"#T_(SP|CH|RL)=(.+)")
_NAMED_ENTITY = "NamedEntity"
_BUILT_IN = ("de.tudarmstadt.ukp.dkpro.", "org.dkpro.")
# Parts of speech, lemmas, spellings and the like describe words, and mark no entities.
_ABOUT_WORDS = re.compile(r"dkpro\.core\.api\.(lexmorph|segmentation|transform)\.")
_TYPE_WORDS = ("value", "label", "type", "kind", "category", "class", "tag")
_CONCEPT_FEATURES = ("identifier", "id", "iri", "concept", "cui")
_FLAG_OR_NUMBER = re.compile(r"true|false|-?[\d.]+")
_ADDRESS = re.compile(r"https?://.*")
_HEADER_BYTES = 10_000


class Layer(NamedTuple):
    full_name: str
    is_of_spans: bool  # And not of relations or chains.
    first_column: int  # Among the cells after a token's text.
    width: int
    features: dict[str, int]  # The column of each, without those of slots.
    slots: dict[int, str]  # The columns with the tokens that each slot points at, and those spans' layer.
    base: str  # Of a layer of relations, the layer of the spans that they join.

    @property
    def name(self) -> str:
        return self.full_name.rpartition(".")[2]


def declared_layers(source: Source) -> list[Layer]:
    layers = []
    column = 0
    for match in filter(None, map(_LAYER.fullmatch, source.head)):
        full_name, *names = (name.strip() for name in match[2].split("|"))
        names = [name for name in names if name] or [""]  # A layer without features still has a column.
        # A slot takes two columns: its roles, and then its targets.
        roles = [position for position, name in enumerate(names) if name.startswith("ROLE_")]
        features = {
            name: column + position
            for position, name in enumerate(names)
            if name and position not in roles and position - 1 not in roles
        }
        slots = {column + position + 1: [*names, ""][position + 1] for position in roles}
        base = names[-1].removeprefix("BT_") if match[1] == "RL" else ""
        layers.append(Layer(full_name, match[1] == "SP", column, len(names), features, slots, base))
        column += len(names)
    return layers


def entity_layers(layers: list[Layer], wanted: str | None, source: Source) -> list[Layer]:
    """The layers to read. There may be none, as an export leaves out those that a document does not use."""
    layers = [layer for layer in layers if layer.is_of_spans]
    if wanted is None and _NAMED_ENTITY in {layer.name for layer in layers} | _layers_in_folder(source):
        wanted = _NAMED_ENTITY
    if wanted is not None:
        chosen = [layer for layer in layers if wanted in (layer.name, layer.full_name)]
        known = {layer.name for layer in layers} | _layers_in_folder(source)
        if not chosen and known and wanted.rpartition(".")[2] not in known:
            raise DataError(f"{source.name} has no layer '{wanted}'. {suggest(wanted, sorted(known))}")
        return chosen
    chosen = [layer for layer in layers if not layer.full_name.startswith(_BUILT_IN)]
    chosen = chosen or [layer for layer in layers if not _ABOUT_WORDS.search(layer.full_name)]
    # Layers without features are each a type.
    if len(chosen) > 1 and any(layer.features for layer in chosen):
        raise DataError(
            f"{source.name} has the span layers {', '.join(layer.name for layer in chosen)}. "
            f"Choose that of the entities: --format webanno:layer={chosen[0].name}."
        )
    return chosen


def type_feature(layer: Layer, values: dict[str, set[str]], wanted: str | None, source: Source) -> str | None:
    """The feature that holds the types, given each one's values. With None, the layer's name does."""
    if wanted is not None:
        if wanted not in layer.features:
            raise DataError(
                f"{source.name}: the layer {layer.name} has no feature '{wanted}'. "
                + suggest(wanted, layer.features)
            )
        return wanted
    if "value" in layer.features:
        return "value"
    names = [name for name in layer.features if not _all_match(_FLAG_OR_NUMBER, values[name])]
    names = [name for name in names if name != concept_feature(layer, values)]
    names = (
        [name for name in layer.features if name.lower() in _TYPE_WORDS]
        or [name for name in names if name.lower().endswith(_TYPE_WORDS)]
        or names
    )
    if len(names) > 1:
        names = [name for name in names if values[name]] or names[:1]
    if len(names) > 1:
        raise DataError(
            f"{source.name}: the types may be in the feature {' or '.join(names)} of the layer {layer.name}. "
            f"Choose one: --format webanno:feature={names[0]}."
        )
    return names[0] if names else None


def concept_feature(layer: Layer, values: dict[str, set[str]]) -> str | None:
    for name in layer.features:
        if name.lower() in _CONCEPT_FEATURES or _all_match(_ADDRESS, values[name]):
            return name
    return None


def _all_match(pattern: re.Pattern[str], values: Iterable[str]) -> bool:
    matches = [pattern.fullmatch(value) for value in values]
    return bool(matches) and all(matches)


def relation_feature(layer: Layer, values: dict[str, set[str]]) -> str | None:
    """The feature that holds the types of a layer of relations, given each one's values."""
    names = [name for name in layer.features if not _all_match(_FLAG_OR_NUMBER, values[name])]
    names = [name for name in names if not name.startswith("BT_")]
    return min(
        names, key=lambda name: (not values[name], not name.lower().endswith(_TYPE_WORDS)), default=None
    )


def has_relations_between(chosen: list[Layer], layers: list[Layer], source: Source) -> bool:
    """Whether the export relates spans of the chosen layers. A document without any lacks their layer."""
    targets = {target for layer in chosen for target in layer.slots.values()} | {
        layer.base for layer in layers
    }
    targets |= _in_headers(source, rb"#T_RL=.*\|BT_([\w.]+)")
    return any(layer.full_name in targets for layer in chosen)


def _layers_in_folder(source: Source) -> frozenset[str]:
    """The span layers of the whole export, so that all its files are read by the same one."""
    return _in_headers(source, rb"#T_SP=[\w.]*\.(\w+)")


def _in_headers(source: Source, pattern: bytes) -> frozenset[str]:
    """What the pattern's group matches at the start of any file of the folder that is being read."""
    if source.name_in_folder is None:
        return frozenset()
    if (key := f"webanno {pattern!r}") not in source.of_folder:
        names: set[str] = set()
        for path in filter(Path.is_file, source.folder.rglob("*.tsv")):
            try:
                with path.open("rb") as file:
                    header = file.read(_HEADER_BYTES)
            except OSError:  # It is reported when its turn comes.
                continue
            names.update(name.decode() for name in re.findall(pattern, header))
        source.of_folder[key] = frozenset(names)
    return source.of_folder[key]
