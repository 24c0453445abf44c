"""Joins PropBank's roles on the English Web Treebank, which come without words, to UD's words."""

import logging
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from wiser_ext.core.errors import DataError
from wiser_ext.core.text_files import read_text

logger = logging.getLogger(__name__)

Rows = list[list[str]]

_SKELETON = re.compile(r"data/google/ewt/(\w+)/\d+/(.+)\.xml\.gold_skel$")
_SENTENCE_ID = re.compile(r"^# sent_id = (.+)-(\d+)$", re.MULTILINE)
_POS = 4  # The column of the Penn Treebank's part of speech, in both.
_LEAST_ALIGNED = 0.9


def read_skeletons(propbank_zip: Path) -> dict[str, list[Rows]]:
    """Each document's sentences, by its id in UD."""
    with zipfile.ZipFile(propbank_zip) as archive:
        return {
            f"{match[1]}-{match[2]}": [
                [line.split() for line in block.splitlines()]
                for block in _blocks(archive.read(name).decode())
            ]
            for name in archive.namelist()
            if (match := _SKELETON.search(name))
        }


def gold_conll(skeletons: dict[str, list[Rows]], conllu: Path) -> str:
    """In CoNLL-2012's columns. UD has recut a few sentences, which are left out."""
    documents: dict[str, list[str]] = {}
    sentences = list(_sentences(conllu))
    for document, number, words in sentences:
        own = skeletons.get(document, [])
        if number <= len(own) and _are_aligned(own[number - 1], words):
            rows = zip(own[number - 1], words, strict=True)
            documents.setdefault(document, []).append("".join(_line(document, *row) for row in rows))
    kept = sum(map(len, documents.values()))
    if not kept or kept < _LEAST_ALIGNED * len(sentences):
        raise DataError(
            f"Only {kept:,} of UD's {len(sentences):,} sentences fit PropBank's. A source has changed or is "
            "not whole: run this again, or pass --mirror."
        )
    logger.info("%d of %d sentences fit, and are kept.", kept, len(sentences))
    return "".join(
        f"#begin document ({document}); part 000\n" + "\n".join(own) + "\n#end document\n"
        for document, own in documents.items()
    )


def _blocks(text: str) -> list[str]:
    return re.split(r"\n\s*\n", text.strip())


def _sentences(conllu: Path) -> Iterator[tuple[str, int, Rows]]:
    """The document, the sentence's number in it from 1, and its words, less contractions and empty nodes."""
    for block in _blocks(read_text(conllu)):
        if match := _SENTENCE_ID.search(block):
            rows = (line.split("\t") for line in block.split("\n"))
            yield match[1], int(match[2]), [row for row in rows if row[0].isdecimal()]


def _are_aligned(skeleton: Rows, words: Rows) -> bool:
    """UD has fixed some parts of speech, but another sentence of the same length would differ in most."""
    same = sum(own[_POS] == word[_POS] for own, word in zip(skeleton, words, strict=False))
    return len(skeleton) == len(words) and 2 * same >= len(words)


def _line(document: str, skeleton: list[str], word: list[str]) -> str:
    _, _, index, _, pos, parse, lemma, roleset, *roles = skeleton
    sense, form = roleset.rpartition(".")[2], word[1].replace(" ", "_")
    return " ".join([document, "0", index, form, pos, parse, lemma, sense, "- - *", *roles, "-\n"])
