import json
import os
import shutil

import pytest
from support import corpus, run

import wiser_ext
from wiser_ext import PhraseLinker, WiserError, read_documents
from wiser_ext.analysis.checks import leaking_dictionaries, shared_documents, text_digests
from wiser_ext.analysis.disputes import disputed_spans

SCRIPT = "</script><script>window.hacked=1</script><img src=x>"
RECORDS = [
    {
        "id": "one",
        "tokens": ["in", "New", "York", "and", "Oslo", "today"],
        "spans": [[1, 3, "LOC"], [4, 5, "LOC"]],
        "tag_votes": {
            "cities": [[1, 3, "LOC"], [5, 6, "LOC"]],
            "york": [[2, 3, "LOC"]],
            "other": [[3, 4, "O"], [5, 6, "O"]],
        },
        "link_votes": {"capitals": {"same": [2, 3]}},
    },
    {
        "id": "two",
        "tokens": [SCRIPT, "Oslo", "$x^$", "Rome"],
        "spans": [[3, 4, "LOC"]],
        "tag_votes": {"cities": [[3, 4, "LOC"]], SCRIPT + "$^$": []},
    },
]


@pytest.fixture
def labels(tmp_path, write):
    path = str(write("data.jsonl", "\n".join(map(json.dumps, RECORDS))))
    reader = {"label_model": "unweighted_vote"}
    wiser_ext.label(
        {"dataset_reader": reader, "train_data_path": path, "validation_data_path": path}, tmp_path / "labels"
    )
    return tmp_path / "labels"


def test_the_rule_table_by_hand(labels):
    table = wiser_ext.rule_table(labels)
    # The model finds New York and Rome: F1 4/5. Without "other" it finds "today" too.
    assert table.loc["cities", :"f1_without"].tolist() == pytest.approx(
        ["tagging", 4, 4 / 10, 2 / 4, 1 / 4, 3.5 / 4, 2 / 3, 2 / 3, -0.8]
    )
    assert table.loc["other", ["precision", "f1_without"]].tolist() == pytest.approx([1, 2 / 3 - 0.8])
    assert table.loc["capitals", :"f1_without"].tolist() == pytest.approx(
        ["linking", 2, 2 / 8, 0, 1 / 2, 1 / 2, 1 / 2, 1, 0]
    )


def test_explain_gives_each_rules_part(labels):
    found = wiser_ext.explain(labels, "TODAY")
    assert (found.document_id, found.span, found.probability) == ("one", (5, 6, "LOC"), 0.5)
    assert {one.rule: (one.change, one.alone) for one in found.influences} == {
        "cities": (0.5, 1),
        "other": (-0.5, 0),
    }
    for arguments, message in ((["ork"], "whole tokens"), ([(0, 1), "three"], "Neither")):
        with pytest.raises(WiserError, match=message):
            wiser_ext.explain(labels, *arguments)


def test_disputes_need_no_gold(labels):
    documents = read_documents(labels / "train.parquet")
    assert disputed_spans(documents) == [("today", 1, "LOC (cities), O (other)")]


def test_a_document_renders_in_a_notebook_as_text(labels):
    html = read_documents(labels / "train.parquet")[1]._repr_html_()
    assert (
        "<script" not in html
        and "&lt;script&gt;" in html
        and 'title="cities: LOC\nP(entity) = 1.00">Rome' in html
    )


def test_label_says_what_changed_and_needs_no_spacy_after_an_edit(tmp_path, write):
    module = """from wiser_ext import tagging_rule
@tagging_rule
def titles(instance):
    return ["I-X" if token.is_title and token.i > {} else "ABS" for token in instance.tokens]
"""
    arguments = [
        "label",
        "--train",
        write("a.txt", "Ann met Bo."),
        "--rules",
        tmp_path / "r.py",
        "-s",
        tmp_path / "out",
    ]
    write("r.py", module.format(0))
    assert "Since the last run" not in run("wiser", *arguments).stdout
    write("r.py", module.format(-1))
    second = run("wiser", *arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "titles: changed, from 1 to 2 votes\n  Training spans gained: 1, such as Ann (X)" in second.stdout
    imported = {line.rpartition("|")[2].strip() for line in second.stderr.splitlines()}
    assert "numba" in imported and not {"spacy", "torch"} & imported


def test_shared_documents_are_found_whatever_their_spaces():
    train, dev = (
        [wiser_ext.Document(text, text.split()) for text in texts]
        for texts in (["a b.", "c"], ["A b .", "d"])
    )
    (problem,) = shared_documents({"train": text_digests(train), "dev": text_digests(dev)})
    assert "1 of the 2 dev documents are also in train (first: 'A b .')" in problem


@pytest.mark.parametrize("task", ["ncbi-disease", "laptop-review"])
def test_the_phrase_list_is_flagged_and_the_core_dictionary_is_not(task):
    splits = {
        split: read_documents(corpus(f"votes/{task}/{split}.jsonl")) for split in ("train", "dev", "test")
    }
    rules = [
        PhraseLinker(name, corpus(f"dictionaries/{task}/{name}.txt")) for name in ("dict_core", "dict_full")
    ]
    for _ in ("with gold in train", "without"):
        (problem,) = leaking_dictionaries(rules, splits)
        assert "'dict_full'" in problem
        for document in splits["train"]:
            document.spans = None


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_report_in_a_browser(labels):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        faults, requests = [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := wiser_ext.report(labels).as_uri())

        def shown():
            return [
                text.split(" · ")[0] for text in page.locator("article > .hint:first-child").all_inner_texts()
            ]

        assert shown() == ["dev one", "dev two", "train one", "train two"]
        assert (
            SCRIPT in page.locator("article").nth(1).inner_text() and page.evaluate("window.hacked") is None
        )
        page.click("#rule-table th >> text=Votes")
        assert page.locator("#rule-table td:nth-child(3)").all_inner_texts() == ["4", "2", "2", "1", "0"]
        page.click("#rule-table td >> text=york")
        assert shown() == ["dev one", "train one"] and page.locator(".voted >> text=York").count() == 2
        page.select_option("#error", "missed")
        assert shown() == []
        page.select_option("#rule", "")
        page.select_option("#split", "dev")
        assert shown() == ["dev one"]
        page.click("article >> text=York")
        assert "york: LOC · capitals: SAME as the token before" in page.locator(".votes").inner_text()
        page.select_option("#error", "")
        page.fill("#search", "$X^")
        assert shown() == ["dev two"]
        assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True, True]
        assert faults == [] and [url for url in requests if not url.startswith("data:")] == [address]
