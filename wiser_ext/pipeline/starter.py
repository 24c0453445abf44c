"""`wiser init`: a config and a rule module for the user's own text."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import jinja2

from wiser_ext.analysis.term_growth import grow_terms
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath
from wiser_ext.core.storage import atomic_path
from wiser_ext.data.document import Document
from wiser_ext.data.output_guard import check_output
from wiser_ext.data.readers import read_documents
from wiser_ext.data.readers.base import format_section
from wiser_ext.sequences.spans import OUTSIDE

TERMS_FILE = "accepted_terms.tsv"
_GROWN_FILE = "terms.tsv"
_FREQUENT_WORDS = 60
_BATCH_SIZE, _FEWEST_BATCHES, _MOST_BATCHES = 24, 25, 50  # In an epoch.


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
    dev: StrPath | None = None,
    format: str | None = None,
) -> list[Path]:
    """Writes `config.jsonnet` and `rules.py` for your own text. They work as they are, and replace no file.

    Args:
        folder: Where to write.
        train: Your text: a file or a folder.
        types: The entity types, beside those of `examples` and `descriptions`.
        examples: Some terms of each type. They go to `terms.tsv`, with others that the text uses alike.
        descriptions: Of each type, for `llm` or `gliner`.
        llm: The name of a language model that is to vote.
        base_url: Its OpenAI-compatible endpoint.
        gliner: A GLiNER model that is to vote.
        dev: Documents with gold, if you have any.
        format: The reader of `train`, if it is not detected.

    Returns:
        The files that it wrote for you to edit.

    Examples:
        >>> files = init("drugs", "data/sample/train.txt", examples={"Drug": ["aspirin", "warfarin"]})
        >>> [file.name for file in files]
        ['config.jsonnet', 'rules.py', 'terms.tsv']
    """
    examples, descriptions, folder = dict(examples or {}), dict(descriptions or {}), Path(folder)
    names = _type_names([*([types] if isinstance(types, str) else types), *examples, *descriptions])
    _check_sources(names, examples, descriptions, llm, base_url, gliner)
    files = [folder / name for name in ("config.jsonnet", "rules.py", *[_GROWN_FILE] * bool(examples))]
    for path in (*files, folder / TERMS_FILE):
        check_output(path, [train, dev])
        if path.exists():
            raise WiserError(f"{path} exists, and is left as it is. Name another folder.")
    documents = read_documents(train, format)
    if len(words := _frequent_words(documents, _FREQUENT_WORDS + len(names))) < len(names):
        raise WiserError(f"{train} holds too little text. Give a file or folder of your documents.")
    sentences = sum(len(document.sentence_starts) for document in documents)
    values = {
        "types": dict(zip(names, words, strict=False)),
        "words": words,
        "train": str(train),
        "dev": dev and str(dev),
        "has_dev_gold": dev is not None and any(one.spans is not None for one in read_documents(dev)),
        "reader": format_section(format or "auto"),
        "rules": files[1].as_posix(),
        "terms": (folder / TERMS_FILE).as_posix(),
        "batches": min(max(sentences // _BATCH_SIZE, _FEWEST_BATCHES), _MOST_BATCHES),
        "grown": examples and files[2].as_posix(),
        "descriptions": {name: descriptions.get(name, name) for name in names},
        **{"llm": llm, "base_url": base_url, "gliner": gliner},
    }
    if examples:
        given = [(term, name, "example") for name, terms in examples.items() for term in terms]
        found = [(term.text, term.label or "", "found") for term in grow_terms(documents, examples)]
        _write_table(files[2], [("term", "type", "source"), *given, *found])
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or ""), keep_trailing_newline=True, trim_blocks=True
    )
    templates.filters["quoted"] = lambda value: json.dumps(value, ensure_ascii=False)
    rules = "ready_rules.py" if examples or llm or gliner else "rules.py"
    for path, name in zip(files, ("config.jsonnet", rules), strict=False):
        with atomic_path(path) as temporary:
            temporary.write_text(templates.get_template(f"{name}.jinja").render(values), encoding="utf-8")
    _write_table(folder / TERMS_FILE, [("term", "type")])
    return files


def _type_names(groups: Iterable[str]) -> list[str]:
    names = list(dict.fromkeys(name.strip() for group in groups for name in group.split(",") if name.strip()))
    if not names or OUTSIDE in names or not all(re.fullmatch(r"\w[\w.-]*", name) for name in names):
        raise WiserError("Name each type in one word other than O, as in --types Drug,Condition.")
    if len({name.casefold() for name in names}) < len(names):
        raise WiserError(f"Two of the types {', '.join(names)} differ only in case. Spell each in one way.")
    return names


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


def _frequent_words(documents: Sequence[Document], count: int) -> list[str]:
    from spacy.lang.en.stop_words import STOP_WORDS

    counts = Counter(token.lower() for document in documents for token in document.tokens if token.isalpha())
    return sorted(counts, key=lambda word: (word in STOP_WORDS, -counts[word]))[:count]


def _write_table(path: Path, rows: Iterable[Sequence[str]]) -> None:
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows(rows)
