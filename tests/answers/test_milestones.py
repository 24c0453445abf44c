import pytest

from wiser_ext import Document
from wiser_ext.answers.answer import Annotation, Answer
from wiser_ext.answers.milestones import last_milestone


def answers(count, *types, **fields):
    marks = tuple(Annotation(0, 4, name) for name in types)
    return [Answer("1", Document("1", ["Salt"]), marks, **fields)] * count


@pytest.mark.parametrize(("count", "milestone"), [(0, 0), (99, 99), (139, 100), (140, 140), (220, 196)])
def test_after_the_first_hundred_the_answers_have_to_grow_by_two_fifths(count, milestone):
    assert last_milestone(answers(count, "Food")) == milestone


@pytest.mark.parametrize(
    ("later", "milestone"),
    [
        (answers(2, "Tool"), 101),
        (answers(5, "Spice"), 100),
        (answers(7, "Spice"), 106),
        (answers(4, replaces=("1",)), 100),
        (answers(5, replaces=("1",)), 105),
        (answers(5, notes={"chosen": "settled"}), 105),
    ],
)
def test_a_new_type_a_type_that_doubles_and_changes_of_mind_do_not_wait(later, milestone):
    assert last_milestone(answers(1, "Spice") + answers(99, "Food") + later) == milestone
