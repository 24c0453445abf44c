"""A task's attributes, relations and values: `wiser types` edits them, and `init` learns them."""

import json
import re
import shlex
from pathlib import Path

import pytest
from answering import new_task
from typer.testing import CliRunner

import wiser_ext
from wiser_ext import WiserError
from wiser_ext.commands.main import app

TEXT = "No fever after aspirin. She took 5 mg."
FEVER, ASPIRIN, DOSE = (
    {"start": TEXT.index(words), "end": TEXT.index(words) + len(words), "label": label}
    for words, label in [("fever", "Condition"), ("aspirin", "Drug"), ("5 mg", "Dose")]
)
LABELLED = {
    "text": TEXT,
    "answer": "accept",
    "spans": [FEVER | {"attributes": {"negated": "yes"}}, ASPIRIN, DOSE, DOSE | {"start": DOSE["start"] + 2}],
    "relations": [{"head_span": ASPIRIN, "child_span": DOSE, "label": "dose"}],
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_lines(name, *records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return name


def printed(command):
    result = CliRunner().invoke(app, shlex.split(command))
    assert result.exit_code == 0, result.output
    return [" ".join(line.split()) for line in result.output.splitlines()]


def test_the_command_takes_each_option_several_times_and_lists_all():
    new_task([TEXT], ["Drug", "Dose", "Condition", "Day"])
    assert json.loads(Path("task/schema.json").read_text())["types"][0].keys() == {
        *("name", "description", "colour", "key", "is_removed")
    }
    lines = printed(
        "types task --attribute Condition,Drug negated no,yes --attribute Condition time 'now, past' "
        "--relation dose Drug Dose --window 2 --relation about any Drug,Dose --window about=1 "
        "--describe 'negated=Ruled out' --describe 'dose=How much' "
        "--value Day date --value Dose quantity --date-order dmy --currency nok --decimal-mark ,"
    )
    expected = ["Day date", "Dose quantity", "Drug negated no, yes Ruled out", "Condition time now, past"]
    expected += ["dose Drug Dose 2 How much", "about any Drug, Dose 1", "Dates are read in the order DMY."]
    assert set(expected) <= set(lines)
    lines = printed(
        "types task --rename Drug Medicine --rename Condition Sign --remove-attribute Medicine negated "
        "--rename-attribute time when --rename-choice when past before --rename-relation dose amount "
        "--remove-relation about --value Day none --date-order none"
    )
    assert {"Day", "Sign when now, before", "amount Medicine Dose 2 How much"} <= set(lines)
    assert not [line for line in lines if line.startswith(("Medicine negated", "about", "Dates"))]


@pytest.mark.parametrize(
    "change, problem",
    [
        ({"attribute": {"Drug": {"oral": "yes"}}}, "at least two choices"),
        ({"attribute": {"Drg": {"oral": "no,yes"}}}, "no type 'Drg'"),
        ({"attribute": {"Drug": {"Negated": "no,yes"}}}, "'negated' is there already"),
        ({"remove_choice": {"negated": "yes"}}, "nothing to choose"),
        ({"rename_attribute": ("negatd", "absent")}, "'negatd' is no attribute"),
        ({"relation": {"dose": ("Drug", "Amount")}}, "no type 'Amount'"),
        ({"relation": {"dose": ("Drug", "Drug")}, "window": 0}, "1 to 20 sentences"),
        ({"window": 2}, "which relation"),
        ({"value": {"Drug": "time"}}, "no kind of value"),
        ({"date_order": "DDM"}, "no order of dates"),
    ],
)
def test_a_wrong_change_is_refused_and_changes_nothing(change, problem):
    new_task([TEXT], ["Drug"])
    wiser_ext.types("task", attribute={"Drug": {"negated": ["no", "yes"]}})
    before = Path("task/schema.json").read_text()
    with pytest.raises(WiserError, match=problem):
        wiser_ext.types("task", add="Route", **change)
    assert Path("task/schema.json").read_text() == before


@pytest.mark.parametrize("source", ["train", "dev", "votes", "answers"])
def test_a_task_learns_its_structure_from_any_labels(source):
    files = {"train": write_lines("text.jsonl", {"text": TEXT}), source: write_lines("gold.jsonl", LABELLED)}
    files.pop("answers", None)
    wiser_ext.init("task", types=["Condition", "Drug", "Dose"], language="en", **files)
    if source == "answers":
        write_lines("task/corrections.jsonl", LABELLED)
    known = wiser_ext.types("task")
    assert known.attributes == {"Condition": {"negated": ["no", "yes"]}}
    dose = known.relations["dose"]
    assert (dose.heads, dose.tails, dose.window) == (("Drug",), ("Dose",), 2)
    assert known.schema.is_nested


def test_the_templates_commented_rules_work_and_bring_their_structure():
    new_task([TEXT], ["Drug", "Dose"])
    rules = Path("task/rules.py")
    rules.write_text(re.sub(r"^# (from |\w+ = )", r"\1", rules.read_text(), flags=re.MULTILINE))
    known = wiser_ext.types("task", rename_attribute=("negated", "absent"))
    assert known.attributes == {name: {"absent": ["no", "yes"]} for name in known}
    assert known.relations["belongs_to"].heads == ("Drug",)


def test_a_change_of_types_does_not_store_what_a_few_answers_suggest():
    new_task([TEXT], ["Condition", "Drug", "Dose"])
    write_lines("task/corrections.jsonl", LABELLED)
    assert "dose" in wiser_ext.types("task", add="Route").relations
    assert "relations" not in json.loads(Path("task/schema.json").read_text())
    assert list(wiser_ext.types("task", rename_relation=("dose", "amount")).relations) == ["amount"]


def test_finished_documents_have_their_structure_under_its_present_names():
    wiser_ext.init("task", write_lines("gold.jsonl", LABELLED), language="en")
    wiser_ext.types("task", rename=("Drug", "Medicine"), rename_relation=("dose", "amount"))
    wiser_ext.types(
        "task", attribute={"Condition": {"negated": "maybe"}}, rename_choice={"negated": ("yes", "ja")}
    )
    wiser_ext.convert("task", "out.jsonl")
    (document,) = wiser_ext.read_documents("out.jsonl")
    assert list(map(document.text_of, document.spans)) == ["fever", "aspirin", "5 mg", "mg"]
    assert document.gold_attributes == {(3, 8, "Condition"): {"negated": "ja"}}
    assert document.gold_relations == [((15, 22, "Medicine"), (33, 37, "Dose"), "amount")]


@pytest.mark.parametrize(
    "given, expected",
    [
        (["doubted", None, None, None], ["doubted", "no", "no", "no"]),
        (["likely", "unlikely", None, None], ["likely", "unlikely", "no", "no"]),
        (["now", "past", "now", None], ["now", "past", "now", None]),
    ],
)
def test_gold_that_marks_only_rare_choices_says_no_of_the_other_spans(given, expected):
    spans = [
        {"start": 2 * number, "end": 2 * number + 1, "label": "Sign", "attributes": {"state": choice}}
        for number, choice in enumerate(given)
    ]
    gold = write_lines("gold.jsonl", {"text": "a b c d", "spans": spans, "answer": "accept"})
    wiser_ext.init("task", gold, language="en")
    assert wiser_ext.types("task", rename=("Sign", "Finding")).attributes["Finding"]["state"][0] in (
        "no",
        "now",
    )
    wiser_ext.convert("task", "out.jsonl")
    (document,) = wiser_ext.read_documents("out.jsonl")
    chosen = (document.gold_attributes.get(document.extent_of(span), {}) for span in document.spans)
    assert [attributes.get("state") for attributes in chosen] == expected


def test_an_attribute_that_only_dev_has_stays_open_in_the_gold():
    train = write_lines("gold.jsonl", {"text": TEXT, "spans": [FEVER], "answer": "accept"})
    wiser_ext.init("task", train, dev=write_lines("dev.jsonl", LABELLED), language="en")
    assert wiser_ext.types("task").attributes == {"Condition": {"negated": ["no", "yes"]}}
    wiser_ext.convert("task", "out.jsonl")
    assert not wiser_ext.read_documents("out.jsonl")[0].gold_attributes


@pytest.mark.parametrize("source", ["people", "export.jsonl", "corrections.jsonl"])
def test_agreement_counts_inner_spans_attributes_and_relations(source):
    affirmed = FEVER | {"attributes": {"negated": "no"}}
    causes = {"head_span": ASPIRIN, "child_span": FEVER, "label": "causes"}
    other = LABELLED | {"spans": [affirmed, ASPIRIN, DOSE], "relations": [*LABELLED["relations"], causes]}
    Path("people").mkdir()
    write_lines("people/ana.jsonl", LABELLED)
    write_lines("people/ben.jsonl", other)
    write_lines("corrections.jsonl", LABELLED | {"annotator": "ana"}, other | {"annotator": "ben"})
    sessions = {"ana": LABELLED, "ben": other}
    write_lines(
        "export.jsonl", *(task | {"_input_hash": 1, "_annotator_id": name} for name, task in sessions.items())
    )
    result = wiser_ext.agreement(source, output_file="agreement.json")
    assert result["overall"]["f1"] == pytest.approx(6 / 7)
    assert result["overall"]["alpha"] < 1
    assert result["attributes"]["negated"] == {"spans": 1, "share": 0.0, "alpha": 0.0}
    assert result["relations"]["overall"]["f1"] == pytest.approx(2 / 3)
    assert [place["text"] for place in result["unsettled"]] == ["fever", "aspirin", "5 mg"]
    assert result["unsettled"][0]["attributes"] == {"ana": [{"negated": "yes"}], "ben": [{"negated": "no"}]}
    lines = printed(f"agreement {source}")
    assert "negated 1 0.0 0.00" in lines
    assert any(line.startswith("dose 1 100.0") for line in lines)
