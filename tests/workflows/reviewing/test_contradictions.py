"""The answers that the page lists as contradicting each other."""

import pytest
from answering import Person, new_task


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def listed(person):
    """The kinds and the sentences of each contradiction, whose sentences must all open."""
    contradictions = {}
    for contradiction in person.get("quality")["contradictions"]:
        sentences = [sentence for way in contradiction["ways"] for sentence in way["sentences"]]
        for sentence in sentences:
            assert person.get("sentence", id=sentence["id"])["sentence"]["text"] == sentence["text"]
            assert sentence["text"][slice(*sentence["words"])].lower() == contradiction["text"].lower()
        contradictions[contradiction["text"]] = contradiction["kinds"], {row["text"] for row in sentences}
    return contradictions


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        (
            {
                "Its battery life is long.": {"battery life": "A"},
                "The battery life is bad.": {"battery": "A"},
            },
            {"battery life": ["edges"]},
        ),
        (
            {"It is in New York.": {"New York": "A"}, "We saw New York.": {"New": "A", "York": "A"}},
            {"New York": ["edges"]},
        ),
        ({"I like Windows.": {"Windows": "A"}, "It runs windows.": {}}, {"Windows": ["marked or not"]}),
        ({"I like Jordan.": {"Jordan": "A"}, "We saw JORDAN.": {"JORDAN": "B"}}, {"Jordan": ["types"]}),
        ({"It is in New York.": {"New York": "A"}, "We saw York.": {"York": "B"}}, {}),
        ({"I like Windows.": {"Windows": "A"}, "It runs windows.": {"windows": "A"}}, {}),
    ],
)
def test_contradictions_are_listed_with_their_sentences(answers, expected):
    new_task(list(answers), ["A", "B"])
    with Person() as person:
        for sentence, marks in answers.items():
            person.answer(sentence, marks)
        assert listed(person) == {text: (kinds, set(answers)) for text, kinds in expected.items()}


def test_an_answer_says_nothing_of_a_type_that_it_did_not_check():
    before, marked, after = "It runs windows.", "I like Windows.", "He hates Windows."
    new_task([before, marked, after], ["A"])
    with Person() as person:
        person.answer(before)
        person.post("types", text="System")
        person.answer(marked, {"Windows": "System"})
        assert listed(person) == {}
        person.answer(after)
        assert listed(person) == {"Windows": (["marked or not"], {marked, after})}
