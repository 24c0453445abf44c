import pytest

from wiser_ext.taggers.training.corrections import steps_on_corrections


@pytest.mark.parametrize(("sentences", "steps"), [(0, 0), (40, 30), (200, 88), (233, 92), (400, 150)])
def test_the_last_stage_sees_about_700_sentences_in_three_to_six_passes(sentences, steps):
    assert steps_on_corrections(sentences) == steps
