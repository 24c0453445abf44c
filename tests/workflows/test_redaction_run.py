"""The run over a folder: the copies' names, its guards, and going on after a kill."""

import os
import shutil

import pytest
from redacting import PatternRedactor, copy_files, files_in

from wiser_ext.core.errors import DataError, WiserError
from wiser_ext.core.progress import reported_to
from wiser_ext.workflows.redaction import run, run_batches

NOTE = "We have seen Ana García today."
REDACTED = "We have seen [X] today."


@pytest.fixture
def notes(tmp_path, write):
    for name in "abcdef":
        write(f"notes/{name}.txt", f"{NOTE} {name}")
    return tmp_path / "notes"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(run_batches, "_BATCH_CHARACTERS", 200)


def test_files_share_a_batch_and_keep_their_names(notes, out, write):
    write("notes/2021/empty.txt", "")
    redactor = PatternRedactor()
    copy_files(notes, out, redactor)
    assert files_in(out) == files_in(notes) and len(redactor.batches) == 1
    assert (out / "a.txt").read_text() == f"{REDACTED} a"
    assert files_in(out.with_name("out-private")) in (["journal.sqlite"], [".wiser.lock", "journal.sqlite"])


@pytest.mark.parametrize(
    ("name", "copy"),
    [
        ("Ana_Garcia-2021.txt", "[X]-2021.txt"),
        ("letter to GARCÍA, Ana.txt", "letter to [X].txt"),
        ("anaGarcia.txt", "[X].txt"),
        ("mueller.v2.md", "[X].v2.md"),
        ("MRN48213.txt", "MRN[X].txt"),
        ("48-213/note.txt", "[X]/note.txt"),
        ("notes.Ana", "notes.[X]"),
        ("山田花子様.txt", "[X]様.txt"),
        ("Analysis_482130_Benefits.txt", "Analysis_482130_Benefits.txt"),
    ],
)
def test_a_hidden_name_or_number_leaves_a_files_name(tmp_path, write, out, name, copy):
    write(f"in/{name}", "Ana García, Ben Müller and 山田花子 have the number 48213.")
    assert copy_files(tmp_path / "in", out)[name].copy == copy
    assert files_in(out) == [copy]


def test_a_name_takes_the_words_of_its_surrogate(tmp_path, write, out):
    for name in ("Ana_Garcia.txt", "Garcia.txt", "Eva_Lind.txt"):
        write(f"in/{name}", NOTE)
    files = copy_files(tmp_path / "in", out, PatternRedactor(new_text="Eva Lind"))
    assert [file.copy for file in files.values()] == ["Eva_Lind (2).txt", "Eva_Lind.txt", "Lind.txt"]


def test_a_later_file_renames_earlier_copies_without_collisions(tmp_path, write, out, small_batches):
    for name in ("Ana Garcia.txt", "Garcia/1.txt", "Mueller/1.txt", "a.txt", "z/Garcia.txt"):
        write(f"in/{name}", "Nothing is new. " * 20)
    write("in/Garcia/2.txt", NOTE)
    write("in/Mueller/2.txt", "Ben Müller left.")
    write("in/a.html", "<p>Nothing</p>")
    copy_files(tmp_path / "in", out)
    expected = ["[X] (2)/1.txt", "[X] (2)/2.txt", "[X].txt", "[X]/1.txt", "[X]/2.txt", "a.html.txt", "a.txt"]
    assert files_in(out) == [*expected, "z/Garcia.txt"]
    assert not (out / "Garcia").exists()


def test_a_bad_file_stops_nothing_and_has_no_copy(notes, out, write):
    write("notes/b.docx", b"PK\x03\x04 Ana")
    write("notes/c.jsonl", f'{{"text": "{NOTE}"}}\n{{"text": \n')
    (notes / "d.lnk").symlink_to("nowhere")
    files = copy_files(notes, out)
    assert files_in(out) == [f"{name}.txt" for name in "abcdef"]
    assert [name for name, file in files.items() if file.problem and not file.copy] == [
        "b.docx",
        "c.jsonl",
        "d.lnk",
    ]
    with pytest.raises(DataError, match="not valid JSON"):
        copy_files(notes / "c.jsonl", out.with_name("other"))
    assert not out.with_name("other").exists()


@pytest.mark.parametrize("name", ["notes", "notes/out", "notes/.out", ".", "link", "link/out", "shelf/out"])
def test_the_input_is_never_written_to(tmp_path, notes, write, name):
    write("shelf/g.txt", NOTE)
    (tmp_path / "link").symlink_to(notes)
    (notes / "more").symlink_to(tmp_path / "shelf")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(WiserError, match="never written to"):
        copy_files(notes, tmp_path / name, force=True)
    assert sorted(tmp_path.rglob("*")) == before


def test_a_file_is_not_copied_into_its_own_folder(notes):
    with pytest.raises(WiserError, match="never written to"):
        copy_files(notes / "a.txt", notes)


def test_no_other_file_may_lie_among_the_copies(notes, out, write):
    write("out/a.txt", "Mine")
    with pytest.raises(WiserError, match=r"a\.txt is not known as a copy"):
        copy_files(notes, out, force=True)
    (out / "a.txt").rename(out / ".DS_Store")
    copy_files(notes, out)
    (out / "more").symlink_to(notes)
    with pytest.raises(WiserError, match="more is not known as a copy"):
        copy_files(notes, out, force=True)


def test_an_edited_copy_is_replaced_only_by_force(notes, out):
    copy_files(notes, out)
    (out / "a.txt").unlink()
    os.link(notes / "a.txt", out / "a.txt")
    with pytest.raises(WiserError, match="--force"):
        copy_files(notes, out)
    copy_files(notes, out, force=True)
    assert (out / "a.txt").read_text() == f"{REDACTED} a" and (notes / "a.txt").read_text() == f"{NOTE} a"


def test_a_killed_run_goes_on_with_its_state(notes, out, small_batches):
    with pytest.raises(KeyboardInterrupt):
        copy_files(notes, out, PatternRedactor(style="surrogate", dies_at=1))
    assert files_in(out) == ["a.txt"] and list(out.parent.glob("out-private/*/surrogates.sqlite"))
    redactor = PatternRedactor(style="surrogate")
    files = copy_files(notes, out, redactor)
    assert [text[-1] for text in redactor.texts] == list("bcdef") and files_in(out) == files_in(notes)
    assert all(file.findings["hidden"] == {"X": 1} for file in files.values())
    assert not list(out.parent.rglob("surrogates.sqlite"))


def test_a_large_table_goes_on_in_its_middle(write, out, small_batches, monkeypatch):
    monkeypatch.setattr(run, "_LARGE_FILE_BYTES", 100)
    path = write("visits.csv", "text\n" + "".join(f"{NOTE} {number}\n" for number in range(30)))
    killed = PatternRedactor(dies_at=4)
    with pytest.raises(KeyboardInterrupt):
        copy_files(path, out, killed)
    assert files_in(out) == []
    redactor = PatternRedactor()
    ticks = []
    with reported_to(ticks.append):
        files = copy_files(path, out, redactor)
    assert len(killed.texts) > 5 and len(killed.texts + redactor.texts) == 30
    assert (out / "visits.csv").read_text() == path.read_text().replace("Ana García", "[X]")
    assert files["visits.csv"].findings["hidden"] == {"X": 30} and ticks[-1].done == ticks[-1].total


def test_copies_with_other_settings_go_before_any_new_one_is_written(notes, out):
    copy_files(notes, out, PatternRedactor("Ben"))
    with pytest.raises(KeyboardInterrupt):
        copy_files(notes, out, PatternRedactor(dies_at=0))
    assert files_in(out) == []


@pytest.mark.parametrize(("style", "redone"), [("type", 1), ("surrogate", 5)])
def test_a_second_run_follows_the_input(notes, out, write, style, redone):
    copy_files(notes, out, PatternRedactor(style=style))
    copy_files(notes, out, PatternRedactor(style=style, dies_at=0))
    (notes / "a.txt").unlink()
    write("notes/b.txt", "Ben Müller")
    copy_files(notes, out, redactor := PatternRedactor(style=style))
    assert files_in(out) == ["a.txt", *files_in(notes)] and (out / "b.txt").read_text() == "[X]"
    assert len(redactor.texts) == redone


def test_copies_of_another_input_stay_only_with_the_same_settings(notes, out, write):
    copy_files(notes / "a.txt", out)
    copy_files(write("more/a.txt", NOTE), out)
    assert files_in(out) == ["a (2).txt", "a.txt"]
    with pytest.raises(WiserError, match="other settings"):
        copy_files(notes / "b.txt", out, PatternRedactor("Ben"))
    copy_files(notes / "b.txt", out, PatternRedactor("Ben"), force=True)
    assert files_in(out) == ["b.txt"]


def test_a_copy_whose_file_is_gone_is_not_lost(tmp_path, out, write):
    for name in ("ward/a.txt", "Garcia/a.txt"):
        write(f"in/{name}", NOTE)
    copy_files(tmp_path / "in", out)
    shutil.rmtree(tmp_path / "in")
    for name in ("ward/b.txt", "Mueller/a.txt"):
        write(f"in/{name}", "Ben Müller")
    copy_files(tmp_path / "in", out)
    assert files_in(out) == ["[X] (2)/a.txt", "[X]/a.txt", "ward/a.txt", "ward/b.txt"]
    with pytest.raises(WiserError, match="other settings"):
        copy_files(tmp_path / "in", out, PatternRedactor("Ben"))


@pytest.mark.parametrize("with_key", [False, True])
def test_the_journal_keeps_no_key(notes, out, write, with_key):
    write("notes/Ana_Garcia.txt", "Nothing")
    for _ in range(2):
        files = copy_files(notes, out, with_key=with_key)
        assert files["a.txt"].findings.get("key") == ([["Ana García", "[X]", "X"]] if with_key else None)
        assert "[X].txt" in files_in(out)
        assert not any(
            b"garc" in path.read_bytes().lower() for path in (out.parent / "out-private").iterdir()
        )


def test_a_damaged_journal_is_named(notes, out):
    copy_files(notes, out)
    (out.parent / "out-private/journal.sqlite").write_text("damaged " * 100)
    with pytest.raises(WiserError, match="is damaged"):
        copy_files(notes, out)
