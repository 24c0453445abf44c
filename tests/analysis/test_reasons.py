"""A span's probability and reason are its true ones, and the same in the page, the report and `explain`."""

import json
import re
import time
from pathlib import Path

import pytest
from answering import Person, new_task

import wiser_ext

DRUGS = "aspirin metformin warfarin insulin heparin codeine morphine digoxin".split()
COLD = [f"The {thing} was cold." for thing in "water soup room tea floor wind night".split()]
TAKES = [f"She takes {drug} daily." for drug in DRUGS]
TEXT = [
    *TAKES,
    *COLD,
    "She takes zorbafen daily.",
    "We gave aspirin then.",
    "His gout is back.",
    "It is hot.",
]
RULES = """
ills = DictionaryMatcher("ills", ["gout"], i_label="Ill")
chills = DictionaryMatcher("chills", ["cold", "hot"], i_label="Ill")
"""


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch, stand_ins):
    monkeypatch.chdir(stand_ins(tmp_path))


def answer_all(person):
    for sentence, drug in zip(TAKES, DRUGS, strict=True):
        person.answer(sentence, {drug: "Drug"})
    for sentence in COLD:
        person.answer(sentence)


def page_reasons(person, text, key="reasons"):
    """It waits until every answer is learned."""
    while person.get("quality")["isScoring"]:
        time.sleep(0.02)
    sentence = person.open(text)
    assert [row[:3] for row in sentence["reasons"]] == sentence["suggested"]
    return {text[start:end]: reason for start, end, _, reason in sentence[key]}


def report_reasons():
    page = wiser_ext.report("task").read_text()
    data = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1])
    return {
        ("".join(document["tokens"]), "".join(document["tokens"][start:end]).strip()): reason
        for document in data["documents"]
        for start, end, _, reason in document["reasons"]
    }


def explained(text, words):
    documents = wiser_ext.read_documents("task/labels/train.parquet")
    return wiser_ext.explain(
        "task", words, next(document.id for document in documents if document.text == text)
    )


def test_each_kind_of_reason_in_all_three_places():
    new_task(TEXT, ["Drug", "Ill"], RULES)
    expected = {
        (TAKES[0], "aspirin"): r"A person marked it\.",
        ("We gave aspirin then.", "aspirin"): r"The same words were marked as Drug once elsewhere\.",
        ("His gout is back.", "gout"): r"It comes from the rule ills\.",
        (
            "She takes zorbafen daily.",
            "zorbafen",
        ): r"The learner found it\. .* most like “\w+”, “\w+” and “\w+”\.",
    }
    lacking = {
        (COLD[0], "cold"): r"A person checked it, and left it unmarked\.",
        ("It is hot.", "hot"): r"It has the vote of the rule chills, which the answers have refuted\.",
    }
    with Person() as person:
        answer_all(person)
        for key, cases in (("reasons", expected), ("absent", lacking)):
            for (text, words), reason in cases.items():
                assert re.fullmatch(reason, page_reasons(person, text, key)[words])
    in_report = report_reasons()
    for case, reason in (expected | lacking).items():
        explanation = explained(*case)
        assert re.fullmatch(reason, explanation.reason)
        assert explanation.reason == in_report[case]
        assert explanation.is_labelled == (case in expected)
    assert set(re.findall(r"“(\w+)”", in_report["She takes zorbafen daily.", "zorbafen"])) < set(DRUGS)


def test_explain_gives_the_probability_that_the_labels_have():
    new_task(TEXT, ["Drug", "Ill"], RULES)
    with Person() as person:
        answer_all(person)
    guess = wiser_ext.explain("task", "zorbafen")
    (document,) = wiser_ext.predict("task/labels", "text.jsonl")[len(TAKES + COLD) :][:1]
    assert (guess.span.label, guess.influences) == ("Drug", [])
    assert guess.probability == pytest.approx(document.predicted_confidences[0], abs=1e-4)
    assert guess.probability > 0.5
    removed = wiser_ext.explain("task", "cold")
    assert (removed.span.label, removed.probability, removed.influences[0].change) == ("Ill", 0, 0)
    assert wiser_ext.explain("task", "gout").influences[0].change > 0.1


def test_a_rule_that_had_no_part_is_not_blamed():
    """The rule votes on the new drug, but the answers have shown that it is mostly wrong."""
    rules = 'noise = DictionaryMatcher("noise", ["cold", "zorbafen"], i_label="Ill")'
    new_task(TEXT, ["Drug", "Ill"], rules)
    with Person() as person:
        answer_all(person)
        assert page_reasons(person, "She takes zorbafen daily.")["zorbafen"].startswith(
            "The learner found it."
        )
    explanation = wiser_ext.explain("task", "zorbafen")
    assert explanation.span.label == "Drug" and "noise" not in explanation.reason


def test_a_learner_with_a_transformer_gives_its_reasons_too():
    config = new_task(TEXT, ["Drug", "Ill"], RULES) / "config.jsonnet"
    config.write_text(
        config.read_text().replace("transformer = null", "transformer = 'FacebookAI/roberta-base'")
    )
    with Person() as person:
        answer_all(person)
        in_page = page_reasons(person, "She takes zorbafen daily.")["zorbafen"]
    explanation = wiser_ext.explain("task", "zorbafen")
    assert explanation.probability > 0.5
    assert explanation.reason == report_reasons()["She takes zorbafen daily.", "zorbafen"]
    for reason in (in_page, explanation.reason):
        assert len(set(re.findall(r"“(\w+)”", reason)) & set(DRUGS)) == 3


def test_the_report_shows_a_reason_on_a_click(chromium):
    new_task(TEXT, ["Drug", "Ill"], RULES)
    with Person() as person:
        answer_all(person)
    page = chromium.new_page()
    page.goto(wiser_ext.report("task").resolve().as_uri())
    for word, reason in (("zorbafen", "Drug: The learner found it."), ("hot", "Not Ill: It has the vote of")):
        article = page.locator("article", has_text=word)
        article.get_by_text(word, exact=True).click()
        assert reason in article.locator(".votes").inner_text()


def test_the_most_similar_answer_is_named_first():
    drugs = ["zorbamycin", *DRUGS]
    new_task([f"She takes {drug} daily." for drug in [*drugs, "zoramycin"]], ["Drug"])
    with Person() as person:
        for drug in drugs:
            person.answer(f"She takes {drug} daily.", {drug: "Drug"})
    assert "most like “zorbamycin”, " in wiser_ext.explain("task", "zoramycin").reason


def test_gold_is_told_from_an_answer():
    records = [{"text": text, "spans": [[10, len(text) - 7, "Drug"]]} for text in TAKES]
    Path("gold.jsonl").write_text("\n".join(map(json.dumps, records)))
    wiser_ext.init("task", "gold.jsonl", language="en")
    config = Path("task/config.jsonnet")
    config.write_text(re.sub("transformer = '.*'", "transformer = null", config.read_text()))
    with Person() as person:
        person.answer(TAKES[1], {"metformin daily": "Drug"})
        assert page_reasons(person, TAKES[0]) == {"aspirin": "The text's gold has it."}
    assert wiser_ext.explain("task", "aspirin").reason == "The text's gold has it."
    assert (
        wiser_ext.explain("task", "metformin").reason == "A person marked “metformin daily” as Drug instead."
    )


def test_reasons_follow_a_rename_and_a_part_of_a_word():
    new_task([*TEXT, "The mRNA and gout."], ["Drug", "Ill"], RULES)
    with Person() as person:
        person.post("types", text="Ill", action="rename", to="Disease")
        assert page_reasons(person, "His gout is back.") == {"gout": "It comes from the rule ills."}
        person.answer("The mRNA and gout.", {"RNA": "Drug", "gout": "Disease"})
        assert page_reasons(person, "The mRNA and gout.") == dict.fromkeys(
            ["RNA", "gout"], "A person marked it."
        )


@pytest.mark.parametrize(
    ("rules", "change", "types"),
    [
        (RULES, {"rename": ("Ill", "Disease")}, {"Drug", "Disease"}),
        (RULES, {"rename": ("Ill", "Drug")}, {"Drug"}),
        (RULES, {"remove": ["Ill"]}, {"Drug"}),
        (RULES, {"remove": ["Ill", "Drug"]}, set()),
        (None, {"rename": ("Ill", "Disease")}, {"Drug", "Disease"}),
    ],
    ids=["renamed", "merged", "removed", "all removed", "no rules"],
)
def test_the_workbench_follows_the_types(rules, change, types):
    new_task(TEXT, ["Drug", "Ill"], rules)
    with Person() as person:
        answer_all(person)
        person.answer("His gout is back.", {"gout": "Ill"})
    wiser_ext.types("task", **change)
    assert {term.type for term in wiser_ext.suggest("task")} <= types
    table = wiser_ext.rule_table("task")
    if rules:
        assert table.loc["ills", "votes"] == ("remove" not in change)
    assert (("His gout is back.", "gout") in report_reasons()) == ("remove" not in change)
    page = Path("task/labels/report.html").read_text()
    assert set(json.loads(re.search(r'"types":(\[.*?\])', page)[1])) == types
