"""Nested spans: the model of heads, the rules' overlapping votes, and how they join the chain."""

import itertools
import json
import random

import numpy as np
import pytest
from scipy.special import expit

from wiser_ext.documents.columns import to_documents, to_table
from wiser_ext.documents.document import Document
from wiser_ext.documents.parts import part_of
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.structure.nesting import Nesting
from wiser_ext.learner.structure.nesting_heads import HeadModel, Loss, Walks, possible_heads
from wiser_ext.learner.structure.nesting_inputs import TokenReader
from wiser_ext.learner.structure.nesting_votes import TermLists
from wiser_ext.rules import DictionaryMatcher, RegexRule, apply_rules, tagging_rule
from wiser_ext.sequences.spans import Span, without_overlaps
from wiser_ext.sequences.verdict import CheckedRange, Verdict

PLACES = ["Oslo", "Bergen", "Lund", "Turku", "Graz", "Porto", "Gent", "Basel"]
NAMES = ["Ann", "Bo", "Cem", "Dina", "Eli", "Finn"]


def marked(text):
    """A sentence of text such as "[ORG Bank of [LOC Oslo ] ]", with its spans as a verdict."""
    tokens, spans, opened = [], [], []
    for word in text.split():
        if word.startswith("["):
            opened.append((len(tokens), word[1:]))
        elif word == "]":
            start, label = opened.pop()
            spans.append(Span(start, len(tokens), label))
        else:
            tokens.append(word)
    return Document("1", tokens, spans=sorted(spans), verdict=Verdict.complete(spans, len(tokens)))


def lessons_of(*patterns, count=40):
    draws = random.Random(0)
    return [
        Evidence(marked(pattern.format(place=draws.choice(PLACES), name=draws.choice(NAMES))))
        for pattern in itertools.islice(itertools.cycle(patterns), count)
    ]


def with_chain(document, spans=None):
    """As a chain leaves it: with the outermost spans alone."""
    spans = without_overlaps(document.spans) if spans is None else spans
    return Evidence(document.replace(spans=None, verdict=None, predicted_spans=spans))


def spans_from(nesting, evidence):
    return nesting.annotate([evidence])[0].predicted_spans


@pytest.mark.parametrize(
    "pattern",
    [
        "We saw [ORG the Bank of [LOC {place} ] ] today .",
        "Then [PER the son of [PER a friend of [PER the mayor of [LOC {place} ] ] ] ] left .",
        "So [ORG [LOC {place} ] ] won again .",
        "Ask [PER [FIRST {name} ] [LAST {place} ] ] now .",
    ],
    ids=["inside", "deep and of one type", "two types", "wholly covered"],
)
def test_each_shape_of_nesting_is_learned_and_found_with_a_new_word(pattern):
    nesting = Nesting.fit(lessons_of(pattern, "Nothing was said of it today ."))
    new = marked(pattern.format(place="Quito", name="Gus"))
    (annotated,) = nesting.annotate([with_chain(new)])
    assert annotated.predicted_spans == new.spans
    assert all(0.3 <= confidence <= 1 for confidence in annotated.predicted_confidences)


def test_crossing_spans_are_learned():
    spans = [Span(1, 3, "A"), Span(2, 4, "B")]
    sentence = Document("1", ["a", "b", "c", "d", "e"], spans=spans, verdict=Verdict.complete(spans, 5))
    nesting = Nesting.fit([Evidence(sentence) for _ in range(20)])
    assert spans_from(nesting, with_chain(sentence)) == spans


def test_one_answer_is_enough_to_suggest_its_inner_span_elsewhere():
    nesting = Nesting.fit([Evidence(marked("She joined [ORG the University of [LOC Oslo ] ] in May ."))])
    new = marked("Ships leave [ORG the Port of [LOC Oslo ] ] daily .")
    assert spans_from(nesting, with_chain(new)) == new.spans


def test_the_chains_spans_stay_where_it_is_sure_or_the_heads_know_no_better():
    nesting = Nesting.fit(lessons_of("We saw [ORG the Bank of [LOC {place} ] ] today ."))
    spans = [Span(0, 1, "ORG"), Span(1, 2, "ORG"), Span(2, 3, "New")]
    document = Document(
        "1", ["We", "saw", "today"], predicted_spans=spans, predicted_confidences=[1, 0.4, 0.4]
    )
    assert spans_from(nesting, Evidence(document)) == [spans[0], spans[2]]


def test_a_type_that_was_not_looked_for_is_not_unlearned():
    taught = lessons_of("We saw [ORG the Bank of [LOC {place} ] ] today .", count=10)
    outer_only = [lesson.sentence for lesson in lessons_of("We saw [ORG the Bank of {place} ] today .")]

    def spans_after(checked):
        ranges = (CheckedRange(0, 8, checked),)
        others = [Evidence(old.replace(verdict=Verdict(old.verdict.spans, ranges))) for old in outer_only]
        return spans_from(Nesting.fit([*taught, *others]), with_chain(taught[0].sentence))

    assert Span(5, 6, "LOC") in spans_after(frozenset(["ORG"]))
    assert Span(5, 6, "LOC") not in spans_after(None)


@pytest.mark.parametrize("width", [1, 5, 70])
def test_vectors_tell_what_the_words_do_not(width):
    draws = np.random.default_rng(0)

    def sentence():
        place = int(draws.integers(6))
        vectors = 0.1 * draws.normal(size=(6, width)) + 5 * (np.arange(6) == place)[:, None]
        spans = [Span(place, place + 1, "LOC")]
        document = Document(
            "1", ["x"] * 6, spans=spans, verdict=Verdict.complete(spans, 6), predicted_spans=[]
        )
        return Evidence(document, vectors.astype(np.float16))

    nesting = Nesting.fit([sentence() for _ in range(40)])
    new = [sentence() for _ in range(5)]
    assert nesting.width == width
    assert [document.predicted_spans for document in nesting.annotate(new)] == [
        old.sentence.spans for old in new
    ]


def test_a_document_gets_what_its_sentences_get():
    nesting = Nesting.fit(
        lessons_of("[ORG Bank of [LOC {place} ] ] opens", "We like [ORG Bank of [LOC {place} ] ]")
    )
    whole = marked("We like [ORG Bank of [LOC Oslo ] ] [ORG Bank of [LOC Lund ] ] opens")
    whole = with_chain(whole.replace(sentence_starts=[0, 5])).sentence
    parts = [Evidence(part_of(whole, *bounds)) for bounds in whole.sentences()]
    empty = Evidence(Document("2", [], predicted_spans=[]))
    nothing, joined, first, second = nesting.annotate([empty, Evidence(whole), *parts])
    assert nothing.predicted_spans == []
    assert len(joined.predicted_spans) == 4
    assert joined.predicted_confidences == pytest.approx(
        first.predicted_confidences + second.predicted_confidences
    )


def test_a_sentence_of_200_spans_and_a_span_of_300_tokens():
    dense = marked(" and ".join(["[ORG Bank of [LOC Oslo ] ]"] * 100))
    long = marked(f"[QUOTE {'so ' * 150} [LOC Oslo ] {'so ' * 149} ]")
    nesting = Nesting.fit([Evidence(dense), Evidence(long)])
    assert spans_from(nesting, with_chain(dense)) == dense.spans
    assert spans_from(nesting, with_chain(long)) == long.spans


def test_it_is_stored_whole_and_with_no_word():
    nesting = Nesting.fit(lessons_of("We saw [ORG the Bank of [LOC {place} ] ] today ."))
    content, arrays = nesting.stored()
    written = json.dumps(content)
    assert not any(word in written for word in [*PLACES, "Bank"])
    assert all(array.dtype.kind in "if" for array in arrays.values())
    new = [with_chain(marked("We saw [ORG the Bank of Quito ] today ."))]
    assert Nesting.restored(json.loads(written), arrays).annotate(new) == nesting.annotate(new)
    with pytest.raises(ValueError, match="do not fit"):
        Nesting.restored(content, arrays | {"weights": arrays["weights"][1:]})


def test_what_is_stored_tells_nothing_of_a_number():
    first, second = (
        Nesting.fit([Evidence(marked(f"Pay [ACCOUNT to [NUMBER {number} ] ] now"))]).stored()[1]
        for number in ("4929-1102", "5310-7788")
    )
    assert all(np.array_equal(first[name], second[name]) for name in first)


class TestMathematics:
    @pytest.fixture
    def case(self):
        draws = np.random.default_rng(0)
        lesson = Evidence(marked("[A a [B [A b ] ] c ] d"), draws.normal(size=(4, 3)).astype(np.float16))
        reader = TokenReader.fit([lesson])
        loss = Loss([lesson], [1.0], reader)
        return lesson, reader, loss, draws.normal(size=loss.layout.size(reader))

    @staticmethod
    def outcomes(lesson, reader, layout, weights):
        """For each layer and token, the probability of every span that it may head, and of none."""
        scores = layout.scores(reader.inputs([lesson]), weights.astype(np.float32))
        odds = np.exp(layout.log_odds(scores, len(lesson)))

        def edge(head, kind, side, distance):
            room = len(lesson) - 1 - head if side else head
            steps = [(head, kind, side, step) for step in range(min(distance + 1, room))]
            walks = Walks(*np.array(steps, np.int64).reshape(-1, 4).T)
            stops = [*expit(layout.stops(walks, len(lesson)) @ scores), 1.0]
            return np.prod([1 - stop for stop in stops[:distance]]) * stops[distance]

        for layer, head in itertools.product(range(2), range(len(lesson))):
            table = {None: 1.0}
            for number, kind in enumerate(layout.kinds):
                for start, last in itertools.product(range(head + 1), range(head, len(lesson))):
                    if kind.layer == layer:
                        walked = edge(head, number, 0, head - start) * edge(head, number, 1, last - head)
                        table[Span(start, last + 1, kind.label)] = odds[head, number] * walked
            yield layer, head, {span: value / sum(table.values()) for span, value in table.items()}

    def test_the_loss_is_the_sum_over_all_choices_of_heads(self, case):
        lesson, reader, loss, weights = case
        outcomes = list(self.outcomes(lesson, reader, loss.layout, weights))
        choices = [
            [((layer, head), span) for head in heads]
            for span, layer, heads in possible_heads(lesson.sentence.spans)
        ]
        assert sorted(map(len, choices)) == [1, 1, 2]
        likelihood = sum(
            np.prod([table[dict(chosen).get((layer, head))] for layer, head, table in outcomes])
            for chosen in itertools.product(*choices)
        )
        assert loss(weights)[0] - 0.01 * weights @ weights == pytest.approx(-np.log(likelihood), rel=1e-4)

    def test_the_gradient_is_that_of_the_loss(self, case):
        *_, loss, weights = case
        for direction in np.random.default_rng(1).normal(size=(5, len(weights))) * 1e-2:
            change = (loss(weights + direction)[0] - loss(weights - direction)[0]) / 2
            assert loss(weights)[1] @ direction == pytest.approx(change, abs=1e-4)

    def test_a_spans_chance_is_the_sum_over_its_heads(self, case, monkeypatch):
        monkeypatch.setattr("wiser_ext.learner.structure.nesting_heads._NEGLIGIBLE", 0)
        lesson, reader, loss, weights = case
        tables = [table for *_, table in self.outcomes(lesson, reader, loss.layout, weights)]
        spans = {span for table in tables for span in table if span}
        expected = {span: min(sum(table.get(span, 0) for table in tables), 1) for span in spans}
        model = HeadModel(loss.layout.kinds, reader, weights.astype(np.float32))
        assert model.chances([lesson])[0] == pytest.approx(expected, abs=1e-5)


class TestOverlappingVotes:
    TEXT = "The University of Oslo opens ."
    OUTER, INNER = Span(1, 4, "ORG"), Span(3, 4, "LOC")

    @pytest.fixture(params=["term list", "two rules", "python"])
    def rules(self, request, tmp_path):
        if request.param == "term list":
            (tmp_path / "terms.tsv").write_text("term\ttype\nUniversity of Oslo\tORG\nOslo\tLOC\n")
            return [DictionaryMatcher("terms", tmp_path / "terms.tsv")]
        if request.param == "two rules":
            return [RegexRule("bodies", r"University of \w+", "ORG"), RegexRule("places", "Oslo", "LOC")]

        @tagging_rule
        def both(instance):
            return [self.INNER, self.OUTER]

        return [both]

    def voted(self, rules):
        """By way of a table and a part, as the learner gets a sentence."""
        (stored,) = to_documents(to_table(apply_rules(rules, [self.TEXT])))
        return part_of(stored, 0, len(stored.tokens))

    def test_they_give_inner_spans_before_any_answer(self, rules):
        sentence = self.voted(rules)
        assert all(votes == without_overlaps(votes) for votes in sentence.tag_votes.values())
        assert spans_from(
            Nesting.fit([], term_lists=TermLists(rules)), with_chain(sentence, [self.OUTER])
        ) == [
            self.OUTER,
            self.INNER,
        ]

    def test_a_chain_that_was_split_by_the_inner_vote_is_mended(self, rules):
        split = with_chain(self.voted(rules), [Span(1, 3, "ORG"), self.INNER])
        assert spans_from(Nesting.fit([], term_lists=TermLists(rules)), split) == [self.OUTER, self.INNER]

    @pytest.mark.parametrize(("checked", "is_kept"), [(None, False), (frozenset(["ORG"]), True)])
    def test_answers_refute_them_only_for_types_that_were_checked(self, rules, checked, is_kept):
        sentence = self.voted(rules)
        answer = sentence.replace(verdict=Verdict((self.OUTER,), (CheckedRange(0, 6, checked),)))
        nesting = Nesting.fit([Evidence(answer) for _ in range(2)], term_lists=TermLists(rules))
        assert (self.INNER in spans_from(nesting, with_chain(sentence, [self.OUTER]))) is is_kept

    def test_rules_that_only_differ_on_a_type_give_one_span(self):
        rules = [RegexRule("bodies", "Oslo", "ORG"), RegexRule("places", "Oslo", "LOC")]
        assert spans_from(
            Nesting.fit([], term_lists=TermLists(rules)), with_chain(self.voted(rules), [self.INNER])
        ) == [self.INNER]

    def test_a_term_list_stores_nothing_more_than_its_longest_matches(self):
        rule = DictionaryMatcher("terms", ["University of Oslo", "Oslo", "Oslo opens"], i_label="X")
        (document,) = apply_rules([rule], [self.TEXT])
        assert "covered_votes" not in to_table([document]).column_names
        assert rule.all_matches(document) == {Span(1, 4, "X"), Span(3, 4, "X"), Span(3, 5, "X")}

    def test_cached_votes_keep_the_covered_ones(self):
        calls = []

        @tagging_rule(cache_inputs=[])
        def both(instance):
            calls.append(instance.id)
            return [(3, 4, "LOC"), (1, 4, "ORG")]

        apply_rules([both], [self.TEXT], cache=True)
        calls.clear()
        (document,) = apply_rules([both], [self.TEXT], cache=True)
        assert not calls
        assert document.covered_votes == {"both": [self.INNER]}
        assert document.without_votes(["both"]).covered_votes == {}
