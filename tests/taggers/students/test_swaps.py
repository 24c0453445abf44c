from wiser_ext import Span
from wiser_ext.taggers.students import swaps
from wiser_ext.taggers.students.lessons import Lesson

PEOPLE = ["Ana", "Bartholomew Ng", "李"]
PLACES = ["Oslo", "New York"]


def lesson(person, place):
    text = f"So {person} left {place}."
    spans = [Span(3, 3 + len(person), "Person"), Span(text.index(place), len(text) - 1, "Place")]
    return Lesson(text, spans, [])


def test_a_mention_gives_way_to_one_of_its_type_and_the_spans_follow():
    given = [lesson(PEOPLE[0], PLACES[0]), lesson(PEOPLE[1], PLACES[1]), lesson(PEOPLE[2], PLACES[0])]
    swapped = swaps.with_swapped_mentions([*given * 10, Lesson("No name.", [], [])])
    possible = [lesson(person, place) for person in PEOPLE for place in PLACES]
    assert all(made in possible for made in swapped)
    assert {made.text for made in swapped} == {made.text for made in possible}


def test_much_text_gets_none(monkeypatch):
    monkeypatch.setattr(swaps, "_ENOUGH_CHARACTERS", 100)
    assert not swaps.with_swapped_mentions([lesson(person, "Oslo") for person in PEOPLE * 5])
