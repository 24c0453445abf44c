"""A user's rule counts until corrections speak against it."""

import pytest
from letter_corpus import JUNK, LISTS, NAMES, documents
from support import SAMPLE

import wiser_ext
from wiser_ext import AdaptiveHMM, Document, LabelModel, Span, read_documents, write_documents


def labelled(tmp_path, train, **reader):
    if not isinstance(train, str):
        write_documents(train, train := tmp_path / "train.jsonl")
    wiser_ext.label({"dataset_reader": reader, "train_data_path": str(train)}, tmp_path / "labels")
    return read_documents(tmp_path / "labels/train.parquet")


@pytest.mark.parametrize(
    "model", ["adaptive_hmm", {"type": "contextual_hmm", "model_name": "not/downloaded"}]
)
def test_no_rule_is_dropped_and_no_precision_is_shown_without_gold(tmp_path, model):
    train = [one.replace(spans=None) for one in documents(400, lists=LISTS | {"odd": JUNK})]
    found = labelled(tmp_path, train, label_model=model)
    assert {one.text_of(span) for one in found for span in one.predicted_spans} & JUNK
    table = wiser_ext.rule_table(tmp_path / "labels")
    assert table.filter(like="precision").isna().all(axis=None) and table["warning"].isna().all()


def test_two_rules_for_different_parts_of_one_type_both_count(tmp_path, write):
    lines = [f"Find {n} {'4 stars' if n % 3 else 'highly rated'} places." for n in range(90)]
    rules = [
        {"type": "regex", "name": "stars", "pattern": r"\d stars", "label": "Rating"},
        {"type": "regex", "name": "praise", "pattern": "highly rated", "label": "Rating"},
    ]
    found = labelled(
        tmp_path, str(write("text.txt", "\n".join(lines))), rules=rules, label_model="contextual_hmm"
    )
    assert [[one.text_of(span) for span in one.predicted_spans] for one in found] == [
        ["4 stars" if n % 3 else "highly rated"] for n in range(90)
    ]


def test_a_link_makes_an_entity_only_if_the_user_says_so(tmp_path, write):
    lines = ["Call the pizza place now.", "A burger joint is near.", "Give the phone number now."] * 60
    rules = [
        {"type": "dictionary", "name": "terms", "terms": ["pizza place", "burger joint"], "i_label": "Place"},
        {"type": "phrase_link", "name": "phrases", "terms": ["pizza place", "burger joint", "phone number"]},
    ]

    def texts(**settings):
        found = labelled(
            tmp_path, str(write("text.txt", "\n".join(lines))), rules=rules, label_model=settings
        )
        return {one.text_of(span) for one in found for span in one.predicted_spans}

    assert texts() == {"pizza place", "burger joint"} == texts(promote_links=True) - {"phone number"}
    assert "phone number" in texts(promote_links=True)


@pytest.mark.parametrize("model", ["adaptive_hmm", "linked_hmm", "majority_vote"])
def test_partial_labels_are_trusted_under_every_label_model(tmp_path, model):
    first = read_documents(SAMPLE / "train.txt")[0]
    place = first.tokens.index("metformin")
    write_documents([first.replace(spans=[Span(place, place + 1, "Condition")])], tmp_path / "gold.jsonl")
    gold = {
        "type": "partial_labels",
        "name": "gold",
        "path": str(tmp_path / "gold.jsonl"),
        "completely": True,
    }
    again = {"type": "dictionary", "name": "again", "terms": ["metformin"], "i_label": "Drug"}
    found = labelled(
        tmp_path, str(SAMPLE / "train.txt"), rules=["rules.sample", again, gold], label_model=model
    )
    assert found[0].predicted_spans == [(place, place + 1, "Condition")]


def test_empty_and_unvoted_documents(tmp_path):
    model = AdaptiveHMM().fit(documents(50))
    model.save(tmp_path / "model.json")
    found = LabelModel.load(tmp_path / "model.json").label([Document("1", []), Document("2", ["word"])])
    assert [one.predicted_spans for one in found] == [[], []]


def test_a_few_documents_do_not_pass_for_independent_rules():
    lists = {f"rule {n}": set(NAMES[25 * n : 25 * n + 40]) for n in range(5)}
    assert all(AdaptiveHMM().fit(documents(20, seed, lists)).is_anchored for seed in range(10))
