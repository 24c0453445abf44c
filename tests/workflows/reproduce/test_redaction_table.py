from wiser_ext import Document, Span
from wiser_ext.workflows.reproduce.redaction_table import outcome, table_of


def test_a_mention_with_one_letter_left_is_not_hidden_and_a_word_with_one_gone_is_lost():
    tokens = ["Ana", "Ruiz", ",", "of", "San", "Juan", ",", "is", "62", "now"]
    spans = [Span(0, 2, "NOMBRE_SUJETO_ASISTENCIA"), Span(4, 6, "TERRITORIO"), Span(8, 9, "EDAD")]
    document = Document("1", tokens, spans=spans)
    assert document.text == "Ana Ruiz , of San Juan , is 62 now"
    result = outcome([document], [[(0, 3), (4, 8), (12, 21)]])
    assert result == {"mentions": 3, "hidden": 1 - 2 / 3, "lost": 1 / 3, "left_of_known": 1}


def test_the_table_counts_the_runs_that_reach_their_bound():
    run = {"recall": 0.98, "lower_bound": 0.94, "hidden": 0.97, "lost": 0.1}
    runs = {("a", 0): run, ("a", 1): run | {"hidden": 0.93}, ("b", 0): run}
    table = table_of({"Our labels": {"hidden": 0.99, "lost": 0.02}}, runs)
    assert table.rows[0] == ["Mentions wholly hidden", "99.0%"]
    assert [note.split(" runs")[0][-6:] for note in table.notes[:3]] == ["1 of 2", "1 of 1", "2 of 3"]
    assert "install presidio-analyzer" in table.notes[3]
