"""`wiser init`: a config and a rule module for the user's own text."""

import csv
import itertools
import json
import logging
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import jinja2

from wiser_ext.analysis.term_growth import grow_terms
from wiser_ext.answers.schema import Schema
from wiser_ext.answers.structure_in_use import StructureInUse
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath, absolute, relative_path, shipped_root
from wiser_ext.core.storage import atomic_path
from wiser_ext.documents.document import ANNOTATORS, Document
from wiser_ext.documents.output_guard import check_output
from wiser_ext.documents.readers import read_documents
from wiser_ext.documents.readers.base import format_section
from wiser_ext.documents.readers.source import split_part
from wiser_ext.documents.structure import (
    predicted_attributes_by_span,
    predicted_relations_of_spans,
    with_verdict_as_gold,
)
from wiser_ext.documents.terms.term_lists import FOUND, SOURCE
from wiser_ext.documents.tokens.languages import stop_words
from wiser_ext.rules import Instance, LabelledFile
from wiser_ext.sequences.spans import OUTSIDE
from wiser_ext.sequences.verdict import Verdict
from wiser_ext.tasks.task import Task
from wiser_ext.workflows.first_reading import encoder_for, read_in_its_language

logger = logging.getLogger(__name__)

_GROWN_FILE, _RECIPE_FILE = "terms.tsv", "recipe.libsonnet"
# The names of the templates' rules, beside those that end in "_terms".
_RULES_OF_A_TASK = ("terms", "llm", "gliner", "abbreviations", "consistency", "phrases")
_FILE_ENDINGS = re.compile(r"(\.[A-Za-z]\w{1,6})?(\.(gz|bz2|xz|zst))?$")
_FREQUENT_WORDS = 60
_BATCH_SIZE, _FEWEST_BATCHES, _MOST_BATCHES = 16, 25, 50  # In an epoch.


def init(
    folder: StrPath,
    train: StrPath,
    types: Sequence[str] = (),
    *,
    examples: Mapping[str, Sequence[str]] | None = None,
    descriptions: Mapping[str, str] | None = None,
    llm: str | None = None,
    base_url: str | None = None,
    gliner: str | None = None,
    votes: StrPath | Sequence[StrPath] = (),
    dev: StrPath | None = None,
    format: str | None = None,
    language: str | None = None,
) -> list[Path]:
    """Writes `config.jsonnet` and `rules.py` for your own text. They work as they are, and replace no file.

    Args:
        folder: Where to write.
        train: Your text: a file or a folder. If it has gold, that is used.
        types: The entity types, beside those of the gold, `examples` and `descriptions`. The review
            page can add more.
        examples: Some terms of each type. They go to `terms.tsv`, with others that the text uses alike.
        descriptions: Of each type, for `llm` or `gliner`.
        llm: The name of a language model that is to vote.
        base_url: Its OpenAI-compatible endpoint.
        gliner: A GLiNER model that is to vote.
        votes: Labelled files that may be wrong, such as an old corpus or a model's predictions. Each votes
            where it covers your text, and adds its types.
        dev: Documents with gold, if you have any.
        format: The reader of `train`, if it is not detected.
        language: The text's language, such as "de". The default is to detect it.

    Returns:
        The files that it wrote for you to edit.

    Examples:
        >>> files = init("drugs", "data/sample/train.txt", examples={"Drug": ["aspirin", "warfarin"]})
        >>> [file.name for file in files]
        ['config.jsonnet', 'rules.py', 'terms.tsv']
    """
    examples, descriptions, task = dict(examples or {}), dict(descriptions or {}), Task(folder)
    files = [task.config_file, task.rules_file, *([task.folder / _GROWN_FILE] if examples else [])]
    vote_files = [votes] if isinstance(votes, str | os.PathLike) else list(dict.fromkeys(votes))
    for path in (*files, task.terms_file, task.schema_file, task.folder / _RECIPE_FILE):
        check_output(path, [train, dev, *vote_files])
        if path.exists():
            raise WiserError(f"{path} exists, and is left as it is. Name another folder.")
    names = _type_names([*([types] if isinstance(types, str) else types), *examples, *descriptions])
    documents, language = read_in_its_language(train, format, language)
    in_gold = sorted({name for document in documents for name in _types_in_gold(document)})
    voters = _voters_of(vote_files, documents)
    in_files = [*in_gold, *(name for voter in voters for name in voter.types)]
    _check_types(names := list(dict.fromkeys([*names, *in_files])))
    _check_sources(
        [name for name in names if llm or name not in in_files], examples, descriptions, llm, base_url, gliner
    )
    if not any(document.tokens for document in documents):
        raise WiserError(f"{train} holds too little text. Give a file or folder of your documents.")
    dev_documents = [] if dev is None else read_documents(dev)
    sentences = sum(len(document.sentence_starts) for document in documents)
    schema = Schema().closed_to(names) if names else Schema()
    for name, description in descriptions.items():
        schema = schema.describe(name, description)
    schema = _with_structure_of(
        documents, itertools.chain(dev_documents, *map(_labels_in, vote_files)), schema
    )
    values = {
        "schema": schema,
        "types": names,
        "words": _frequent_words(documents, language),
        "language": language,
        "transformer": encoder_for(language),
        "train": _in_jsonnet(train, task),
        "has_gold": bool(in_gold),
        "votes": {
            voter.name: _in_jsonnet(file, task) for voter, file in zip(voters, vote_files, strict=True)
        },
        "format": format,
        "dev": dev and _in_jsonnet(dev, task),
        "has_dev_gold": any(document.spans is not None for document in dev_documents),
        "reader": format_section(format or "auto"),
        "batches": min(max(sentences // _BATCH_SIZE, _FEWEST_BATCHES), _MOST_BATCHES),
        "grown": examples and _GROWN_FILE,
        "descriptions": {name: descriptions.get(name, name) for name in names},
        **{"llm": llm, "base_url": base_url, "gliner": gliner},
    }
    if examples:
        given = [(term, name, "example") for name, terms in examples.items() for term in terms]
        found = [(term.text, term.label or "", FOUND) for term in grow_terms(documents, examples, language)]
        _write_table(files[2], [("term", "type", SOURCE), *given, *found])
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or ""), keep_trailing_newline=True, trim_blocks=True
    )
    templates.filters["quoted"] = lambda value: json.dumps(value, ensure_ascii=False)
    rules = "ready_rules.py" if examples or llm or gliner else "rules.py"
    for path, name in zip(files, ("config.jsonnet", rules), strict=False):
        with atomic_path(path) as temporary:
            temporary.write_text(templates.get_template(f"{name}.jinja").render(values), encoding="utf-8")
    schema.save(task.schema_file)
    _write_table(task.terms_file, [("term", "type")])
    # A copy, since AllenNLP imports only by path, and so that an upgrade does not change a task.
    shutil.copyfile(shipped_root() / "configs/parts/fine_tuned.libsonnet", task.folder / _RECIPE_FILE)
    task.remember_place()
    return files


def _with_structure_of(train: Sequence[Document], others: Iterable[Document], schema: Schema) -> Schema:
    """The schema with the overlaps, attributes and relations that the labels of these documents have."""
    # That other files mark only an attribute's rare choice says nothing of gold that lacks the attribute.
    has_gold = any(document.spans for document in train)
    for in_use in (StructureInUse(train), StructureInUse(others, is_gold=not has_gold)):
        if not schema.is_closed:  # Dev may have types that a list of types leaves out on purpose.
            schema = schema.knowing(in_use.types_with_attributes)
        schema = in_use.added_to(schema)
    parts = {
        "nested spans": schema.is_nested,
        f"the attributes {', '.join(schema.attribute_names)}": schema.attribute_names,
        f"the relations {', '.join(relation.name for relation in schema.relations)}": schema.relations,
    }
    if schema.has_structure:
        logger.info("The labels have %s. See `wiser types`.", "; ".join(filter(parts.get, parts)))
    return schema


def _labels_in(file: StrPath) -> list[Document]:
    """A file of votes, with its predictions as gold if it has any."""
    documents = read_documents(file)
    if all(document.predicted_spans is None for document in documents):
        return documents
    return [_with_predictions_as_gold(document) for document in documents]


def _with_predictions_as_gold(document: Document) -> Document:
    verdict = Verdict.complete(
        document.predicted_spans or [],
        len(document.tokens),
        predicted_attributes_by_span(document),
        predicted_relations_of_spans(document),
    )
    return with_verdict_as_gold(document.replace(verdict=verdict))


def _types_in_gold(document: Document) -> set[str]:
    """With those that only some of its annotators have marked."""
    by_annotators = itertools.chain(*document.metadata.get(ANNOTATORS, {}).values())
    return {label for _, _, label in (*(document.spans or []), *document.unaligned_spans, *by_annotators)}


def _voters_of(files: Sequence[StrPath], documents: Sequence[Document]) -> list[LabelledFile]:
    """Each is named after its file. It says how much of the text each covers."""
    names = set(_RULES_OF_A_TASK)
    voters = []
    for file in files:
        stem = _FILE_ENDINGS.sub("", Path(split_part(file)[0]).name) or "votes"
        numbered = (f"{stem}_{number}" for number in itertools.count(2))
        name = next(
            name
            for name in itertools.chain([stem], numbered)
            if name not in names and not name.endswith("_terms")
        )
        names.add(name)
        voter = LabelledFile(name, str(file))
        instances = (Instance(document, is_training=True) for document in documents)
        covered = sum(
            vote.end - vote.start for instance in instances for vote in voter.apply_instance(instance)
        )
        total = sum(len(document.tokens) for document in documents)
        if covered:
            logger.info("%s votes on %s of the text's %s tokens.", file, f"{covered:,}", f"{total:,}")
        else:
            logger.warning(
                "%s has no sentence of your text. It casts no vote, and only teaches the learner.", file
            )
        voters.append(voter)
    return voters


def _in_jsonnet(name: StrPath, task: Task) -> str:
    """Text in the project is named from the task's folder, so that the two may move together."""
    file, part = split_part(name)
    is_near = not Path(file).is_absolute() or any(
        map(Path(file).is_relative_to, (Path.cwd(), absolute(task.folder).parent))
    )
    if not (Path(file).exists() and is_near):
        return json.dumps(str(name), ensure_ascii=False)
    way = relative_path(Path(file).parent, task.folder)
    near = Path(way, Path(file).name).as_posix() + (f"#{part}" if part else "")
    return f"here({json.dumps(near, ensure_ascii=False)})"


def _type_names(groups: Iterable[str]) -> list[str]:
    names = list(dict.fromkeys(name.strip() for group in groups for name in group.split(",") if name.strip()))
    if OUTSIDE in names or not all(re.fullmatch(r"\w[\w.-]*", name) for name in names):
        raise WiserError("Name each type in one word other than O, as in --types Drug,Condition.")
    return names


def _check_types(names: list[str]) -> None:
    if len({name.casefold() for name in names}) < len(names):
        raise WiserError(f"Two of the types {', '.join(names)} differ only in case. Spell each in one way.")


def _check_sources(
    names: list[str],
    examples: Mapping[str, Sequence[str]],
    descriptions: Mapping[str, str],
    llm: str | None,
    base_url: str | None,
    gliner: str | None,
) -> None:
    if base_url and not llm:
        raise WiserError("--base-url needs the name of the model there. Add --llm MODEL.")
    if (llm or gliner) and not (names or descriptions):
        raise WiserError("A model that votes needs the types. Add --describe 'TYPE=...' for each.")
    if descriptions and not (llm or gliner):
        raise WiserError("Descriptions are for a model that votes. Add --llm or --gliner.")
    for name in names:
        if llm and not descriptions.get(name):
            raise WiserError(
                f"The language model needs a description of each type. Add --describe '{name}=...'."
            )
        if isinstance(examples.get(name), str) or (examples and not (llm or gliner or examples.get(name))):
            raise WiserError(
                f"Give a list of terms for each type, as in --example '{name}=one term,another'."
            )


def _frequent_words(documents: Sequence[Document], language: str) -> list[str]:
    counts = Counter(token.lower() for document in documents for token in document.tokens if token.isalpha())
    return sorted(counts, key=lambda word: (word in stop_words(language), -counts[word]))[:_FREQUENT_WORDS]


def _write_table(path: Path, rows: Iterable[Sequence[str]]) -> None:
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows(rows)
