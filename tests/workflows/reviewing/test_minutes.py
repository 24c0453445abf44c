import random

import pytest

from wiser_ext.sequences.metrics import errors_in
from wiser_ext.sequences.spans import Span
from wiser_ext.workflows.reviewing.minutes import seconds_to_answer
from wiser_ext.workflows.reviewing.slips import with_a_slip

A, B, C = Span(0, 1, "X"), Span(2, 3, "X"), Span(4, 5, "X")


def test_each_screen_word_and_edit_is_charged():
    suggested = [Span(0, 1, "Y"), C]
    assert seconds_to_answer(["a b c d e"], suggested, [A, B]) == pytest.approx(1 + 5 * 0.3 + 3 + 3 + 1.5)
    assert seconds_to_answer(["東京へ行く"], [A], [A]) == pytest.approx(1 + 2.5 * 0.3)


def test_an_alternative_is_read_and_saves_time_only_if_it_is_right():
    shown = ["a b c", "a b X"]
    longer = Span(0, 2, "X")
    assert seconds_to_answer(shown, [A], [A], [[longer]]) == pytest.approx(1 + 6 * 0.3)
    assert seconds_to_answer(shown, [A], [longer], [[longer]]) == pytest.approx(1 + 6 * 0.3 + 1.5)
    assert seconds_to_answer(shown, [A], [Span(0, 3, "X")], [[longer]]) == pytest.approx(1 + 6 * 0.3 + 3)


@pytest.mark.parametrize(
    "gold, suggested", [([A, B], [A, B]), ([A, B], [A, C]), ([], []), ([], [C]), ([A], [])]
)
def test_a_slip_is_one_mistake(gold, suggested):
    for seed in range(10):
        given = with_a_slip(gold, suggested, range(5), ["X", "Y"], random.Random(seed))
        assert len(list(errors_in(given, gold))) == 1
