"""A command may replace its own output, however the run that wrote it ended."""

import pytest

from wiser_ext.core.errors import WiserError
from wiser_ext.core.storage import atomic_path
from wiser_ext.documents.output_guard import replacing


def test_a_run_that_dies_right_after_writing_may_be_repeated(tmp_path):
    output = tmp_path / "tags.jsonl"
    with pytest.raises(KeyboardInterrupt), replacing(output, "predict", force=False):
        with atomic_path(output) as temporary:
            temporary.write_text("first")
        raise KeyboardInterrupt

    with replacing(output, "predict", force=False), atomic_path(output) as temporary:
        temporary.write_text("second")
    assert output.read_text() == "second"

    output.write_text("edited by a person")
    with pytest.raises(WiserError, match="your own work"), replacing(output, "predict", force=False):
        pass
