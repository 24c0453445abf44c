import dataclasses

import numpy as np
import pytest
from hypothesis import given, strategies as st
from support import all_paths, corpus, marginals_of, random_markov_chain

from wiser_ext import AdaptiveHMM, Document, LabelModel, MajorityVote, Span, Votes, WiserError, read_documents
from wiser_ext.documents.document import Links
from wiser_ext.label_models.conditional import Tables
from wiser_ext.label_models.scores import span_f1
from wiser_ext.label_models.votes.patterns import distinct_rows
from wiser_ext.sequences.posterior import Posterior, with_beginnings
from wiser_ext.sequences.spans import without_overlaps
from wiser_ext.sequences.tag_set import TagSet

TYPES = ["A", "B"]
# The chance of finding an entity, of getting its type right, and of a false vote at a token.
GOOD, POOR = (0.6, 0.95, 0.003), (0.3, 0.5, 0.06)


def simulated(rules, count=150, length=80):
    random, documents = np.random.default_rng(0), []

    def scattered(rate):
        starts = np.flatnonzero(random.random(length - 3) < rate).tolist()
        return [
            Span(start, start + int(random.integers(1, 4)), str(random.choice(TYPES))) for start in starts
        ]

    for number in range(count):
        gold = without_overlaps(scattered(0.08))
        votes = {}
        for rule, (recall, accuracy, false_rate) in enumerate(rules):
            found = [
                span if random.random() < accuracy else span._replace(label=str(random.choice(TYPES)))
                for span in gold
                if random.random() < recall
            ]
            votes[f"rule{rule}"] = without_overlaps(found + scattered(false_rate))
        documents.append(Document(str(number), ["w"] * length, spans=gold, tag_votes=votes))
    return documents


def f1(model, documents):
    votes = Votes.from_documents(documents, TYPES)
    return 100 * span_f1(model.fit(votes), votes, documents)


@pytest.mark.parametrize("copies", [0, 3])
def test_it_finds_the_poor_rules_where_errors_are_independent(copies):
    documents = simulated([GOOD] * 3 + [POOR] * 3)
    for document in documents:
        document.tag_votes |= {f"copy{number}": document.tag_votes["rule5"] for number in range(copies)}
    model = AdaptiveHMM()
    assert f1(model, documents) > f1(MajorityVote(), documents) + 15
    assert not model.is_anchored
    precisions = [model.precisions()[f"rule{number}"] for number in range(6)]
    assert min(precisions[:3]) > 0.8 > 0.5 > max(precisions[3:])


def test_it_learns_from_rules_that_vote_token_by_token():
    random, tags, documents = np.random.default_rng(0), np.array(["O", *TYPES]), simulated([])
    for document in documents:
        truth = TagSet(TYPES).encode(document.spans, len(document.tokens))
        for rule, accuracy in enumerate([0.95] * 3 + [0.45] * 4):
            voted = np.where(random.random(80) < accuracy, truth, (truth + random.integers(1, 3, 80)) % 3)
            positions = np.flatnonzero(random.random(80) < 0.6).tolist()
            document.tag_votes[f"rule{rule}"] = [Span(i, i + 1, str(tags[voted[i]])) for i in positions]
    assert f1(AdaptiveHMM(), documents) > f1(MajorityVote(), documents) + 15


def test_it_does_not_drift_where_rules_share_out_the_work():
    """Each pair of rules is precise, and knows entities that the other pair never finds."""
    documents = simulated([(0.7, 1, 0)] * 4)
    for document in documents:
        for rule, spans in document.tag_votes.items():
            document.tag_votes[rule] = [span for span in spans if span.start % 2 == (rule < "rule2")]
    model = AdaptiveHMM()
    assert f1(model, documents) >= f1(MajorityVote(), documents)
    assert model.is_anchored


@given(st.integers(0, 10_000), st.integers(1, 4))
def test_the_chain_equals_the_joint_distribution_by_enumeration(seed, length):
    random = np.random.default_rng(seed)
    labels = random.choice(["", "O", "A", "B", "A|B"], length).tolist()
    link = [0, *random.integers(0, 3, length - 1).tolist()]
    document = Document(
        "1",
        ["w"] * length,
        tag_votes={"tags": [Span(i, i + 1, label) for i, label in enumerate(labels) if label]},
        link_votes={"links": Links(*([i for i in range(length) if link[i] == vote] for vote in (1, 2)))},
    )
    tagging, linking = (random.dirichlet(np.ones(outputs), (2, 6)).transpose(0, 2, 1) for outputs in (4, 3))
    tables = Tables(random.dirichlet(np.ones(3), 3), {"tags": tagging}, {"links": linking})

    def joint(path):
        probability = 1.0
        for t, (before, tag) in enumerate(zip([0, *path], path, strict=False)):
            move = tag if tag == before else 3 + tag
            outputs = [["", "O", "A", "B"].index(part) for part in labels[t].split("|")]
            probability *= (
                tables.transitions[before, tag] * linking[int(t > 0 and link[t - 1] == 1), link[t], move]
            )
            probability *= tagging[int(t > 0 and labels[t - 1] not in ("", "O")), outputs, move].sum()
        return probability

    paths = all_paths(length, 3)
    weights = np.array([joint(path) for path in paths])
    found = tables.chain(Votes.from_documents([document], TYPES), np.ones(1)).marginals()
    unary, pairwise = marginals_of(paths, weights / weights.sum(), 3)
    assert found.log_partition[0] == pytest.approx(np.log(weights.sum()))
    assert np.allclose(found.unary, unary) and np.allclose(found.pairwise[1:], pairwise)


@given(st.integers(0, 10_000), st.integers(2, 5), st.sampled_from(["IO", "BIO", "BILUO"]), st.data())
def test_posteriors_with_adjacent_entities_convert_exactly(seed, length, scheme, data):
    cuts = np.array([True, *(data.draw(st.booleans()) for _ in range(length - 1))])
    start = data.draw(st.integers(0, length - 1))
    paths, probabilities = random_markov_chain(seed, length, 3)
    unary, pairwise = marginals_of(paths, probabilities, 3)
    unary, pairwise = with_beginnings(unary, np.concatenate([np.zeros((1, 3, 3)), pairwise]), cuts)
    bio, target = TagSet(TYPES, "BIO"), TagSet(TYPES, scheme)
    converted = Posterior(bio.tags, unary, pairwise[1:]).cut(start, length).convert(target)

    def rewritten(path):
        goes_on = (path > 0) & (path == np.roll(path, 1)) & ~cuts
        return target.encode(bio.decode((path + 2 * goes_on)[start:]), length - start)

    expected = marginals_of(list(map(rewritten, paths)), probabilities, len(target))
    assert np.allclose(converted.unary, expected[0]) and np.allclose(converted.pairwise, expected[1])


@given(st.lists(st.lists(st.integers(-1, 2), min_size=3, max_size=3), min_size=1))
def test_distinct_rows(rows):
    distinct, ids = distinct_rows(np.array(rows))
    assert distinct[ids].tolist() == rows and len(distinct) == len({*map(tuple, rows)})


def document(votes, links=None, length=8):
    tag_votes = {rule: [Span(*span) for span in spans] for rule, spans in votes.items()}
    return Document("1", ["w"] * length, tag_votes=tag_votes, link_votes={"links": Links(links or [], [])})


def spans_of(documents, **settings):
    return AdaptiveHMM(**settings).fit(documents).label(documents)[0].predicted_spans


def test_one_rules_adjacent_spans_are_two_entities_unless_something_bridges_them():
    apart = [(1, 2, "A"), (2, 4, "A")]
    assert spans_of([document({"terms": apart})]) == apart
    assert spans_of([document({"terms": apart})], split_adjacent=False) == [(1, 4, "A")]
    assert spans_of([document({"terms": apart}, links=[2])]) == [(1, 4, "A")]
    assert spans_of([document({"terms": apart, "longer": [(1, 4, "A")]})]) == [(1, 4, "A")]


def test_a_veto_overrules_a_vote_and_background_votes_do_not():
    terms = {"terms": [(0, 1, "A"), (2, 3, "A")]}
    assert spans_of([document(terms | {"veto": [(2, 3, "O")]})]) == [(0, 1, "A")]
    assert spans_of([document(terms | {"stop_words": [(2, 8, "O")]})]) == terms["terms"]


def test_a_linking_rule_that_marks_entities_also_finds_them():
    documents = [document({"terms": []}, [5]), *[document({"terms": [(1, 3, "A")]}, [2])] * 3]
    assert spans_of(documents, promote_links=True) == [(4, 6, "A")]
    assert spans_of(documents) == []


def test_a_rule_that_first_votes_after_fitting_is_believed():
    model = AdaptiveHMM().fit([document({"terms": [(1, 2, "A")], "rare": []})] * 5000, TYPES)
    later = document({"terms": [], "rare": [(0, 1, "B")], "new": [(3, 5, "B")]})
    assert model.label([later])[0].predicted_spans == [(0, 1, "B"), (3, 5, "B")]


def test_trusted_rules_overrule_the_others():
    documents = [
        document({"a": [(0, 1, "A")], "b": [(0, 1, "A"), (3, 4, "B")], "people": [(0, 1, "O"), (3, 4, "B")]})
    ]
    assert spans_of(documents) == [(0, 1, "A"), (3, 4, "B")]
    assert spans_of(documents, trusted_rules=["people"]) == [(3, 4, "B")]
    with pytest.raises(WiserError, match="Did you mean 'people'"):
        spans_of(documents, trusted_rules=["peopel"])


@pytest.mark.parametrize("rules", [[GOOD], [GOOD] * 3 + [POOR] * 2])
def test_a_saved_model_gives_the_same_posteriors_and_gold_plays_no_part(tmp_path, rules):
    documents = simulated(rules, count=40)
    AdaptiveHMM().fit([dataclasses.replace(d, spans=None) for d in documents]).save(tmp_path / "model.json")
    first, second = (
        m.label(documents)[0]
        for m in (AdaptiveHMM().fit(documents), LabelModel.load(tmp_path / "model.json"))
    )
    assert np.array_equal(first.posterior.pairwise, second.posterior.pairwise)


@pytest.mark.parametrize("task", ["ncbi-disease", "laptop-review"])
def test_it_keeps_up_with_the_majority_vote_on_real_dev_votes(task):
    train, dev = (read_documents(corpus(f"wrench/{task}/{split}.json")) for split in ("train", "valid"))
    ours, majority = (
        span_f1(m.fit(train), Votes.from_documents(dev), dev) for m in (AdaptiveHMM(), MajorityVote())
    )
    assert ours >= majority


def test_without_its_test_of_independence_it_drifts_on_real_rules():
    dev = read_documents(corpus("votes/ncbi-disease/dev.jsonl"))
    checked, free = (
        span_f1(AdaptiveHMM(limit).fit(dev), Votes.from_documents(dev), dev) for limit in (0.02, 1)
    )
    assert checked > free + 0.2
