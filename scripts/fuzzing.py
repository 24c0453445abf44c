"""Any input must be read or refused with a message. What is read must survive writing and reading again.

Inputs that reach new code, and those that fail, are kept under runs/fuzz/TARGET.
"""

import contextlib
import logging
import random
import re
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(
    include=["wiser_ext"], exclude=["wiser_ext.sequences.chain", "wiser_ext.sequences.posterior"]
):
    from wiser_ext.core.errors import WiserError
    from wiser_ext.documents.document import Document
    from wiser_ext.documents.posterior_dataset import read_posterior_dataset, to_parquet
    from wiser_ext.documents.readers import DatasetReader, read_documents
    from wiser_ext.documents.records import to_record
    from wiser_ext.documents.terms.ontologies import read_ontology
    from wiser_ext.documents.terms.term_lists import read_terms
    from wiser_ext.documents.tokens.tokenizers import WhitespaceTokenizer
    from wiser_ext.documents.writers.annotation_tools import prodigy_lines
    from wiser_ext.documents.writers.lines import conll_lines, jsonl_lines, pubtator_lines

_SRL_ROW = "d 0 {} {} NN * - 01 - - * {} -\n"
_SEEDS = {
    "jsonl": '{"id": 1, "text": "a b", "tokens": ["a", "b"], "token_offsets": [[0, 1], [2, 3]], '
    '"predicate": 0, '
    '"sentence_starts": [0, 1], "spans": [[0, 1, "X"]], "unaligned_spans": [[0, 2, "X"]], "more": [1.5], '
    '"tag_votes": {"r": [[0, 2, ["X", "Y"]]]}, "link_votes": {"l": {"same": [1]}}}\n'
    '[{"text": "c", "predicted_spans": [[0, 1, "X"]], "predicted_confidences": [0.5], '
    '"labels": ["O", "I-X"], "unary_marginals": [[0.5, 0.5]], "pairwise_marginals": []}]',
    "pubtator": "1|t|A b\n1|a|c d\n1\t0\t1\tA\tX\tD1\n1\tCID\tD1\tD2\n\n2|t|e\n",
    "conll": "-DOCSTART- O\n\n# id = 1\na B-X\nb I-X\n\nc O\n",
    "sequence_tagging": "a###B-X b###O\n",
    "semeval": '<sentences><sentence id="1"><text>a b</text><aspectTerms>'
    '<aspectTerm term="b" from="2" to="3"/></aspectTerms></sentence></sentences>',
    "bioc": "<collection><document><id>1</id><passage><offset>0</offset><text>a b</text><annotation>"
    '<infon key="type">X</infon><location offset="2" length="1"/><text>b</text></annotation></passage>'
    "</document></collection>",
    "conll2012_srl": _SRL_ROW.format(0, "a", "(ARG0*)") + _SRL_ROW.format(1, "b", "(V*)"),
    "table": 'Title\nid;text;more\n1;"a ""b""\nc";2\n',
    "wrench": '{"0": {"data": {"text": ["a", "b"]}, "label": [[0, 1, "X"]], "weak_labels": [[[0, 1, "X"]]]}}',
    "prodigy": '{"text": "a b", "meta": {"id": 1}, "answer": "accept", "spans": [{"start": 0, "end": 1, '
    '"label": "X"}], "tokens": [{"text": "a", "start": 0, "end": 1}, {"text": "b", "start": 2, "end": 3}]}',
    "label_studio": '[{"data": {"text": "a b"}, "annotations": [{"result": [{"type": "labels", "value": '
    '{"start": 0, "end": 1, "labels": ["X"]}}]}]}]',
    "brat": "T1\tX 0 1;2 3\ta b\nR1\tof Arg1:T1\n",
    "text": "a b\n\nc\n",
}
_OTHER_SEEDS = {
    "terms": 'sep=;\nTitle\nterm;type\n"a b";X\n',
    "ontology": '[Term]\nid: A:1\nname: a\nsynonym: "b" EXACT []\nis_a: A:0\n',
}
_READER = DatasetReader.by_name("auto")(tokenizer=WhitespaceTokenizer())


def _documents(format: str | None, path: Path) -> None:
    path.with_suffix(".txt").write_text("a b")  # For brat.
    documents = read_documents(path, format, _READER)
    try:
        _check_round_trips(documents, path.with_name("copy.jsonl"))
    except WiserError as error:
        raise AssertionError("What was read cannot be stored.") from error
    for lines in (conll_lines(documents, "IOB1"), pubtator_lines(documents), prodigy_lines(documents)):
        with contextlib.suppress(WiserError):
            "".join(lines).encode()


def _check_round_trips(documents: list[Document], path: Path) -> None:
    lines = list(jsonl_lines(documents))
    path.write_text("".join(lines), encoding="utf-8")
    for copy in (
        read_documents(path, "jsonl", _READER),
        list(read_posterior_dataset(to_parquet(documents), "")),
    ):
        for first, second in zip(map(to_record, documents), map(to_record, copy), strict=True):
            assert all(
                first.get(key) == second.get(key) for key in ("id", "text", "tokens", "spans", "tag_votes")
            )


_TARGETS: dict[str, Callable[[Path], object]] = {
    "auto": partial(_documents, None),
    **{name: partial(_documents, name) for name in _SEEDS},
    "terms": read_terms,
    "ontology": read_ontology,
}


# A JSON value without others inside, a word, or any other character.
_PART = re.compile(rb""""(?:[^"\\]|\\.)*"|\[[^][{}]*\]|[\w.-]+|.""", re.DOTALL)
_ODD_PARTS = (
    *(
        "null",
        "true",
        "-1",
        "0",
        "2",
        "0.5",
        "1e999",
        "NaN",
        "9" * 12,
        "9" * 30,
        "²",
        "٣",
        "[]",
        "{}",
        "[[]]",
    ),
    *('""', '" "', '"O"', '"|"', '"\\ud800"', '"\\n"', "[null]", '["a"]', "[0, 0]", '{"a": 1}'),
    *("", " ", "\t", "\n", "\n\n", '"', "\0", "\x85", "\u2028", "\ufeff", "\xa0", "B-", "(", "&#0;"),
)


def _mutated(content: bytes, max_size: int, seed: int) -> bytes:
    """Changing single bytes seldom keeps the syntax, so most changes swap a whole part."""
    chance, parts = random.Random(seed), _PART.findall(content)
    if not parts or chance.random() < 0.3:
        return atheris.Mutate(content, max_size)
    other = chance.choice(parts) if chance.random() < 0.3 else chance.choice(_ODD_PARTS).encode()
    parts[chance.choices(range(len(parts)), [min(len(part), 4) ** 2 for part in parts])[0]] = other
    return b"".join(parts)[:max_size]


def main(name: str = "", seconds: str = "60") -> None:
    if name not in _TARGETS:
        sys.exit(f"Name a target: {', '.join(_TARGETS)}.")
    (folder := Path("runs/fuzz", name)).mkdir(parents=True, exist_ok=True)
    for kind, seed in (_SEEDS | _OTHER_SEEDS).items():
        if name in (kind, "auto"):
            (folder / kind).write_text(seed)
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, {"brat": "input.ann", "terms": "input.csv"}.get(name, "input"))

        def run(content: bytes) -> None:
            path.write_bytes(content)
            with contextlib.suppress(WiserError):
                _TARGETS[name](path)

        flags = [f"-max_total_time={seconds}", "-timeout=10", "-max_len=2000", f"-artifact_prefix={folder}/"]
        atheris.Setup([sys.argv[0], str(folder), *flags], run, custom_mutator=_mutated)
        atheris.Fuzz()


main(*sys.argv[1:])
