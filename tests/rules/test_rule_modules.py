"""Users' own code, as they write it."""

import pytest
from support import needs_pipeline, small_config

import wiser_ext
from wiser_ext import WiserError, apply_rules, tagging_rule

IMPORTS = "from wiser_ext import DictionaryMatcher, tagging_rule\n"


@needs_pipeline
def test_the_root_is_its_own_head():
    roots = tagging_rule(
        lambda doc: ["I-X" if (t.head == t, t != t.head) == (True, False) else "ABS" for t in doc.tokens],
        name="roots",
    )
    assert apply_rules([roots], ["She takes warfarin."])[0].tag_votes["roots"] == [(1, 2, "X")]


def test_a_rule_that_an_assignment_pushes_out_is_named(write, caplog):
    module = write(
        "toy.py",
        IMPORTS + "rule = DictionaryMatcher('first', ['a'])\nrule = DictionaryMatcher('second', ['b'])",
    )
    assert list(apply_rules([str(module)], ["a b"])[0].tag_votes) == ["second"]
    assert "The rule 'first' does not run" in caplog.text


@pytest.mark.parametrize(("at_top", "inside"), [("import helpers", "pass"), ("pass", "import helpers")])
def test_each_project_gets_its_own_helpers(write, at_top, inside):
    modules = []
    for name in "AB":
        write(f"{name}/helpers.py", f"TYPE = '{name}'")
        code = f"{at_top}\n@tagging_rule(name='{name}')\ndef rule(doc):\n"
        code += f"    {inside}\n    return [(0, 1, helpers.TYPE)]"
        modules.append(str(write(f"{name}/rules.py", IMPORTS + code)))
    for chosen in (modules[:1], modules[1:], modules):
        votes = apply_rules(chosen, ["a"])[0].tag_votes
        assert len(votes) == len(chosen) and all(spans == [(0, 1, name)] for name, spans in votes.items())


def test_an_excluded_rule_runs_only_if_another_reads_it(write, tmp_path):
    code = """
broken = tagging_rule(lambda doc: 1 / 0, name="broken")
source = DictionaryMatcher("source", ["warfarin"], i_label="Drug")
copy = tagging_rule(lambda doc: doc.spans("source"), name="copy")
"""
    config = small_config(
        dataset_reader__rules=[write("toy.py", IMPORTS + code)],
        dataset_reader__exclude_rules=["broken", "source"],
    )
    wiser_ext.label(config, tmp_path / "run")
    assert wiser_ext.rule_table(tmp_path / "run").votes.to_dict().keys() == {"copy"}


def test_what_is_neither_text_nor_document_is_refused(trained):
    tagger = wiser_ext.load_tagger(trained)
    assert tagger.predict(["She takes metformin."])[0].predicted_spans == [(2, 3, "Drug")]
    for call in (lambda: tagger.tag(None), lambda: apply_rules(["rules.sample"], [b"bytes"])):
        with pytest.raises(WiserError, match="Expected a text or a Document"):
            call()


def test_a_label_model_may_return_a_plain_tuple(tmp_path):
    @wiser_ext.LabelModel.register("plain_tuple")
    class Plain(wiser_ext.LabelModel):
        def infer(self, votes):
            return tuple(wiser_ext.MajorityVote().infer(votes))

    scores = [
        wiser_ext.label(small_config(dataset_reader__label_model=name), tmp_path / name)[
            "validation_f1-measure-overall"
        ]
        for name in ("plain_tuple", "majority_vote")
    ]
    assert scores[0] == scores[1]
    assert wiser_ext.explain(tmp_path / "plain_tuple", "warfarin").probability == 1
    assert wiser_ext.report(tmp_path / "plain_tuple").exists()
