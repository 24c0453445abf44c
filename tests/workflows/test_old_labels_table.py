import gzip
import json

from wiser_ext.workflows.reproduce.catalogue import reproduce


def write_records(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with gzip.open(path, "wt") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


def test_the_crowd_is_scored_on_the_abstracts_that_chose_nothing(tmp_path, monkeypatch):
    """The reference agrees with the crowd's majority, except on every third abstract."""
    monkeypatch.setenv("WISER_DATA", str(tmp_path))
    adults = {"start": 0, "end": 10, "label": "Participants"}
    trial = {"start": 18, "end": 23, "label": "Participants"}
    texts = [{"id": f"a{number}", "text": f"Ten adults joined trial {number}."} for number in range(9)]
    reference = [text | {"spans": [adults if number % 3 else trial]} for number, text in enumerate(texts)]
    crowd = [
        text | {"spans": [] if number % 4 == worker else [adults], "_annotator_id": f"worker-{worker}"}
        for number, text in enumerate(texts)
        for worker in range(4)
    ]
    write_records(tmp_path / "structure/pico/reference.jsonl.gz", reference)
    write_records(tmp_path / "structure/pico/crowd.jsonl.gz", crowd)
    (table,) = reproduce(["old-labels"], tmp_path / "out")
    assert [(row[0], row[2]) for row in table.rows] == [("pico", "100.0")]
    assert any("votes/climate-llm lacks files" in note for note in table.notes)
