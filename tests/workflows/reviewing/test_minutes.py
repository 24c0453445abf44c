import json

import pytest

from wiser_ext.answers.file import Answers
from wiser_ext.workflows.reviewing.minutes import simulated_minutes


def test_each_screen_word_and_edit_is_charged(write):
    lines = [
        {
            "tokens": list("abcde"),
            "spans": [[0, 1, "X"], [2, 3, "X"]],
            "suggested": [[0, 1, "Y"], [4, 5, "X"]],
        },
        {
            "tokens": ["東京", "へ", "行く"],
            "text": "東京へ行く",
            "spans": [[0, 1, "X"]],
            "suggested": [[0, 1, "X"]],
        },
    ]
    answers = Answers(write("corrections.jsonl", "\n".join(map(json.dumps, lines)))).current
    assert 60 * simulated_minutes(answers[:1]) == pytest.approx(1 + 5 * 0.3 + 3 + 3 + 1.5)
    assert 60 * simulated_minutes(answers[1:]) == pytest.approx(1 + 2.5 * 0.3)
