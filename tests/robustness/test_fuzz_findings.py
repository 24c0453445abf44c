"""What fuzzing, and trying more of the same kind by hand, has found."""

import json

import pytest

from wiser_ext import WiserError, read_documents, write_documents
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer

HUGE = "9" * 400


@pytest.mark.parametrize(
    ("format", "content", "message"),
    [
        ("conll", "a \xa0", "is not a tag"),
        ("jsonl", r'{"text": "a", "spans": [[0, 1, "\ud800"]]}', "no character"),
        ("jsonl", r'{"text": "a", "tag_votes": {"\ud800": []}}', "no character"),
        ("prodigy", r'{"text": "a", "spans": [{"start": 0, "end": 1, "label": "\ud800"}]}', "no character"),
        ("jsonl", '{"text": "a", "tag_votes": {"r": [[0, 1, "|"]]}}', "Name a type on each side"),
        ("jsonl", '{"text": "a", "unaligned_spans": [[0, 999999999999, "X"]]}', "offsets count characters"),
        ("jsonl", '{"text": "", "predicted_spans": [], "predicted_confidences": [1]}', "one probability"),
        ("jsonl", f'{{"text": "a", "labels": ["O"], "unary_marginals": [[{HUGE}]]}}', "probabilities"),
    ],
    ids=lambda value: ascii(value)[-25:],
)
def test_refused_with_the_line(write, format, content, message):
    with pytest.raises(WiserError, match=f"line 1: .*{message}"):
        read_documents(write("f", content), format)


def test_a_mention_far_outside_its_text_is_stored_as_missed(write, tmp_path):
    content = f'{{"text": "a", "spans": [{{"start": 0, "end": {HUGE}, "label": "X", "text": "b"}}]}}'
    write_documents(read_documents(write("f", content), "prodigy"), tmp_path / "f.parquet")
    assert read_documents(tmp_path / "f.parquet")[0].unaligned_spans == [(0, 2**31 - 1, "X")]


@pytest.mark.parametrize(("label", "spans"), [("O", []), ("PER", [(0, 1, "PER")])])
def test_a_label_that_is_no_list_is_whole_and_o_is_no_entity(write, label, spans):
    task = {"annotation_id": 1, "text": "a", "label": [{"start": 0, "end": 1, "labels": label}]}
    assert read_documents(write("f", json.dumps(task)))[0].spans == spans


@pytest.mark.parametrize("mark", ["!", "(", "'s"])
def test_a_long_run_of_marks_gives_few_tokens(mark):
    """spaCy alone would take hours to cut it into a token for each."""
    text = f"Take aspirin{mark * 100_000} twice."
    tokens = SpacyTokenizer().tokenize("1", text).tokens
    assert len(tokens) < 30 and "".join(tokens) == text.replace(" ", "")
