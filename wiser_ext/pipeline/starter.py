"""`wiser init`: a config and a rule module for the user's own text."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import jinja2

from wiser_ext.core.errors import WiserError
from wiser_ext.core.storage import atomic_path
from wiser_ext.data.output_guard import check_output
from wiser_ext.data.readers import read_documents
from wiser_ext.data.readers.base import format_section
from wiser_ext.sequences.spans import OUTSIDE

TERMS_FILE = "accepted_terms.tsv"
_SUGGESTIONS = 60
_BATCH_SIZE, _FEWEST_BATCHES, _MOST_BATCHES = 24, 25, 50  # In an epoch.


def start_task(
    folder: Path,
    train: str,
    types: Sequence[str],
    dev: str | None,
    text_column: str | None,
    format: str | None = None,
) -> list[Path]:
    """The files work as they are: each type starts with a frequent word of the text as its only term."""
    from spacy.lang.en.stop_words import STOP_WORDS

    names = list(dict.fromkeys(name.strip() for group in types for name in group.split(",") if name.strip()))
    if not names or OUTSIDE in names or not all(re.fullmatch(r"\w[\w.-]*", name) for name in names):
        raise WiserError("Name each type in one word other than O, as in --types Drug,Condition.")
    files = {name: folder / name for name in ("config.jsonnet", "rules.py")}
    for path in (*files.values(), folder / TERMS_FILE):
        check_output(path, [train, dev])
        if path.exists():
            raise WiserError(f"{path} exists, and is left as it is. Name another folder.")
    format = f"table:text_column={text_column}" if text_column else format
    documents = read_documents(train, format)
    counts = Counter(token.lower() for document in documents for token in document.tokens if token.isalpha())
    words = sorted(counts, key=lambda word: (word in STOP_WORDS, -counts[word]))[: _SUGGESTIONS + len(names)]
    if len(words) < len(names):
        raise WiserError(f"{train} holds too little text. Give a file or folder of your documents.")

    sentences = sum(len(document.sentence_starts) for document in documents)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or ""), keep_trailing_newline=True, trim_blocks=True
    )
    templates.filters["quoted"] = lambda value: json.dumps(value, ensure_ascii=False)
    values = {
        "types": dict(zip(names, words, strict=False)),
        "words": words,
        "train": train,
        "dev": dev,
        "has_dev_gold": dev is not None
        and any(document.spans is not None for document in read_documents(dev)),
        "reader": format_section(format or "auto"),
        "rules": files["rules.py"].as_posix(),
        "terms": (folder / TERMS_FILE).as_posix(),
        "batches": min(max(sentences // _BATCH_SIZE, _FEWEST_BATCHES), _MOST_BATCHES),
    }
    for name, path in files.items():
        with atomic_path(path) as temporary:
            temporary.write_text(templates.get_template(f"{name}.jinja").render(values), encoding="utf-8")
    with atomic_path(folder / TERMS_FILE) as temporary:
        temporary.write_text("term\ttype\n", encoding="utf-8")
    return list(files.values())
