from wiser_ext.documents.document import Document
from wiser_ext.learner.doubts import doubts_in
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.model import Learner
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.verdict import CheckedRange, Verdict


def test_a_new_name_is_in_doubt_until_it_is_answered():
    names = {"Anna": "PER", "Oslo": "LOC", "Emil": "PER", "Lima": "LOC"}
    answers = [
        Document("", ["we", "like", name, "today"], spans=[Span(2, 3, label)])
        for name, label in names.items()
    ]
    learner = Learner.fit(list(map(Evidence, answers)), [])
    answered = Verdict((Span(2, 3, "PER"),), (CheckedRange(2, 3, None),))
    words = ["we", "like", "Jordan", "today"]
    sentences = [Evidence(Document("", words, verdict=verdict)) for verdict in (None, answered)]
    before, after = doubts_in(sentences, learner)
    (doubt,) = (doubt for doubt in before if doubt.start == 2)
    assert {Span(2, 3, "PER"), Span(2, 3, "LOC")} <= {reading.span for reading in doubt.readings}
    assert all(doubt.start != 2 for doubt in after)
