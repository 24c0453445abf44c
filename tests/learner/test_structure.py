"""The label model and the learner for attributes and relations."""

import itertools
import random

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from wiser_ext import CueRule, Document, Span, WordsBetween, attribute_rule, relation_rule
from wiser_ext.answers.schema import Schema
from wiser_ext.core import limits
from wiser_ext.core.errors import DataError
from wiser_ext.documents.structure import predicted_relations_of_spans
from wiser_ext.label_models.choices import ChoiceModel, softmax
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.structure.model import Structure, lesson_of
from wiser_ext.learner.structure.softmax import Inputs, Softmax
from wiser_ext.sequences.relations import Relation
from wiser_ext.sequences.verdict import CheckedRange, Verdict

SCHEMA = Schema().knowing(["Person", "Firm", "Sign"])
NEGATION = CueRule("negation", "negated", {"before": ["no", "without"]}, types="Sign")
TYPES = {"P": "Person", "F": "Firm", "S": "Sign"}


def marked(text, attributes=None, relations=None, width=0):
    """A lesson. Capitalised words are spans, typed by their first letter, and relations name their places."""
    tokens = text.split()
    spans = [Span(place, place + 1, TYPES[word[0]]) for place, word in enumerate(tokens) if word[0] in TYPES]
    starts = [place + 1 for place, word in enumerate(tokens[:-1]) if word == "."]
    chosen = {span: {"negated": choice} for span, choice in zip(spans, attributes or [], strict=False)}
    linked = relations and [Relation(spans[head], spans[tail], label) for head, tail, label in relations]
    verdict = Verdict.complete(spans, len(tokens), chosen, linked)
    vectors = np.array([np.random.default_rng(list(word.encode())).normal(size=width) for word in tokens])
    document = Document(text[:9], tokens, sentence_starts=starts, predicted_spans=spans, verdict=verdict)
    return Evidence(document, vectors if width else None)


def negated(structure, text):
    return [chosen["negated"] for chosen in structure.annotate([marked(text)])[0].predicted_attributes]


def related(structure, text):
    (document,) = structure.annotate([marked(text, width=structure.width)])
    return [relation[:3] for relation in document.predicted_relations]


def news(count, width=0):
    for number in range(count):
        yield marked(f"P{number} joined F{number} today", relations=[(0, 1, "works_for")], width=width)
        yield marked(f"F{number} has hired P{number}", relations=[(1, 0, "works_for")], width=width)
        yield marked(f"P{number} has sued F{number}", relations=[], width=width)


def test_the_softmax_finds_the_optimum_that_scikit_learn_does():
    generator = np.random.default_rng(0)
    dense = generator.normal(size=(80, 3)).astype(np.float32)
    hashes = generator.integers(1, 5, (80, 1)).astype(np.uint32) << 29
    choices = (dense + generator.normal(size=dense.shape)).argmax(axis=1)
    costs = generator.uniform(0.5, 2, 80)
    inputs = Inputs(hashes, np.array([0.5], np.float32), dense)
    fitted = Softmax.fit(inputs, np.zeros((80, 3)), np.eye(3)[choices], costs, epochs=200)
    table = np.hstack([dense, 0.5 * (hashes == np.unique(hashes))])
    peer = LogisticRegression(fit_intercept=False, tol=1e-8).fit(table, choices, costs)
    np.testing.assert_allclose(softmax(fitted.scores(inputs)), peer.predict_proba(table), atol=3e-3)


def test_the_label_model_counts_answers_and_lets_agreement_decide_only_between_rules():
    none = np.zeros((0, 3), np.int16)
    counted = ChoiceModel.fit(np.array([[2, 0, -2]] * 4, np.int16), np.eye(2)[[0, 0, 0, 1]], none)
    np.testing.assert_allclose(counted.accuracies, [(5.4 + 1) / 10, 0.9, (5.4 + 3) / 10])
    compared = ChoiceModel.fit(none, np.zeros((0, 3)), np.array([[2, 2, 3]] * 5000, np.int16))
    alone_and_opposed = np.array([[0, 0, 3], [2, 0, 3]], np.int16)
    assert compared.scores(alone_and_opposed, 3).argmax(axis=1).tolist() == [2, 1]


def test_a_flat_task_has_no_structure():
    assert Structure.fit([marked("no S1")], SCHEMA) is None


@pytest.mark.parametrize("width", [0, 1, 300])
def test_answers_alone_teach_typed_and_directed_relations_with_any_vectors(width):
    structure = Structure.fit(list(news(8, width)))
    assert structure.width == width
    for model in (structure, Structure.from_bytes(structure.to_bytes(), "it")):
        assert related(model, "Pia joined Fiat today") == [(0, 1, "works_for")]
        assert related(model, "Fiat has hired Pia") == [(1, 0, "works_for")]
        assert related(model, "Pia has sued Fiat") == []
    assert b"hired" not in structure.to_bytes()


@pytest.mark.parametrize("count", [1, 3, 30])
@pytest.mark.parametrize("answer", [("has S1", "no"), ("no S1", "yes")])
def test_answers_that_agree_with_a_rule_leave_it_as_it_is(answer, count):
    lessons = [marked(answer[0], [answer[1]], width=8)] * count
    structure = Structure.fit(lessons, SCHEMA, [NEGATION])
    assert negated(structure, "has S1 without S1") == ["no", "yes"]


def test_answers_correct_a_rule_where_it_errs_and_where_it_is_silent():
    texts = {"no change in S{}": "no", "no S{}": "yes", "denies S{}": "yes", "has S{}": "no"}
    lessons = [marked(text.format(number), [choice]) for number in range(6) for text, choice in texts.items()]
    structure = Structure.fit(lessons, SCHEMA, [NEGATION])
    assert [negated(structure, text.format("x"))[0] for text in texts] == list(texts.values())


@pytest.mark.parametrize("corrections", [[("no change in S1", "no")] * 2, [("denies S1", "yes")] * 2])
def test_two_corrections_do_not_undo_a_rule(corrections):
    structure = Structure.fit([marked(text, [choice]) for text, choice in corrections], SCHEMA, [NEGATION])
    assert negated(structure, "has S1 . no S1") == ["no", "yes"]


def test_one_misleading_list_does_not_undo_a_rule():
    structure = Structure.fit([marked("no change in S1 , S2 , S3 or S4", ["no"] * 4)], SCHEMA, [NEGATION])
    assert negated(structure, "no S1") == ["yes"]


def test_someone_who_only_corrects_misses_does_not_teach_that_all_is_missed():
    lessons = [marked(f"she denies S{number} today", ["yes"]) for number in range(5)]
    text = [marked(f"she {verb} S{number} today").sentence for verb in ("has", "got") for number in range(30)]
    structure = Structure.fit(lessons, SCHEMA, [NEGATION], text=text)
    assert negated(structure, "she has Sx today . she denies Sx today") == ["no", "yes"]


def test_a_weightier_lesson_wins():
    lessons = [marked("maybe S1", [choice]) for choice in ("yes", "no", "no")]
    choices = [negated(Structure.fit(lessons, weights=[weight, 1, 1]), "maybe S1") for weight in (0.1, 9)]
    assert choices == [["no"], ["yes"]]


def test_a_relation_that_nobody_looked_for_is_not_refuted():
    rule = WordsBetween("sued", "sues", "Person", "Firm", ["sued"])
    lessons = list(news(8))
    assert related(Structure.fit(lessons, SCHEMA, [rule]), "Pia has sued Fiat") == []
    for lesson in lessons:
        looked = (CheckedRange(0, len(lesson), frozenset(["works_for"])),)
        vars(lesson.sentence.verdict)["relation_ranges"] = looked
    assert related(Structure.fit(lessons, SCHEMA, [rule]), "Pia has sued Fiat") == [(0, 1, "sues")]


def test_two_rules_may_give_one_pair_two_relations_and_a_vote_against_cancels_one():
    rules = [WordsBetween(name, name, "Person", "Firm", [name]) for name in ("founded", "leads")]
    rules.append(WordsBetween("never", "leads", "Person", "Firm", ["never"], holds=False))
    structure = Structure.fit([], SCHEMA, rules)
    assert related(structure, "Pia founded and leads Fiat") == [(0, 1, "founded"), (0, 1, "leads")]
    assert related(structure, "Pia founded but never leads Fiat") == [(0, 1, "founded")]
    answered = Structure.fit([marked("P1 founded F1", relations=[(0, 1, "founded")])], SCHEMA, rules)
    assert related(answered, "Pia founded and leads Fiat") == [(0, 1, "founded"), (0, 1, "leads")]


@pytest.mark.parametrize("window", [1, 2, 3])
def test_a_rule_is_asked_about_exactly_the_pairs_in_its_window(window):
    generator = random.Random(window)
    texts = [" ".join(generator.choices(["P", "F", "S", "x", "."], k=40)) for _ in range(3)]
    structure = Structure.fit([], SCHEMA, [relation_rule("any", "Person", window=window)(lambda pair: True)])
    for document in structure.annotate(list(map(marked, texts))):
        expected = {
            Relation(head, tail, "any")
            for head, tail in itertools.permutations(document.predicted_spans, 2)
            if head.label == "Person"
            and document.tokens[min(head, tail).start : max(head, tail).start].count(".") < window
        }
        assert set(predicted_relations_of_spans(document)) == expected


def test_a_dense_sentence_works_and_one_past_the_limit_is_refused():
    structure = Structure.fit(list(news(8)), SCHEMA, [WordsBetween("near", "near", max_words=0)])
    assert sum(label == "near" for *_, label in related(structure, "P F " * 100)) == 199
    assert len(related(structure, "P F . " * 2000)) >= 2000
    with pytest.raises(DataError, match=f"501 spans in one sentence.*at most {limits.SPANS_IN_A_WINDOW}"):
        related(structure, "P " * 501)


def test_a_shipped_structure_keeps_built_in_rules_and_learns_what_python_rules_said():
    denial = attribute_rule("negated", name="denial")(lambda mention: "denies" in mention.before or None)
    structure = Structure.fit([], SCHEMA, [NEGATION, denial])
    texts = [f"{word} S{number}" for word in ("has", "denies") for number in range(8)]
    lessons = [Evidence(lesson_of(document)) for document in structure.annotate(list(map(marked, texts)))]
    shipped = Structure.from_bytes(structure.refitted(lessons).to_bytes(), "it")
    assert shipped.listed_words == {"negation": 2}
    assert negated(shipped, "has Sx . denies Sx . without Sx") == ["no", "yes", "yes"]
    assert negated(Structure.from_bytes(structure.to_bytes(), "it"), "denies Sx . no Sx") == ["no", "yes"]


def test_a_damaged_file_is_refused():
    with pytest.raises(DataError, match="it is damaged"):
        Structure.from_bytes(Structure.fit([], SCHEMA, [NEGATION]).to_bytes()[:-9], "it")
