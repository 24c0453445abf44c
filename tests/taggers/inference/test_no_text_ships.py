"""Rare strings are planted in the text, answers and terms, and sought in every byte of what is shared."""

import gzip
import importlib.util
import io
import json
import logging
import re
import tarfile
import zipfile

import pytest
import spacy
from clinic import LINES, made_small
from support import run_quickly, small_config

import wiser_ext
from wiser_ext import WiserError, load_tagger
from wiser_ext.analysis.suggestions import Suggestion
from wiser_ext.core.config.loading import load_config
from wiser_ext.documents.mentions import in_characters
from wiser_ext.documents.terms.term_lists import Term
from wiser_ext.rules.stored import RuleSet
from wiser_ext.taggers.students import network
from wiser_ext.tasks.experiment import Experiment
from wiser_ext.tasks.task import Origin
from wiser_ext.workflows.workbench import _write_terms

PLANTED = {
    "in the text once": ["Wrexlorin", "Quandrabel"],
    "in the text often": ["zibbleworth", "snarfgolt"],
    "in an answer": ["Ysoldrake", "Marwickston", "19570314", "4916338506082832"],
    "cut by an answer": ["grolbanti", "fexomabrin"],
    "with a full stop in an answer": ["Vitzq"],
    "accepted": ["plorvastat", "klundermast", "تزربول"],
    "grown": ["brontazepam"],
    "agreed on by rules": ["glarbonitis"],
}
TEXT = [
    *LINES[:60],
    "Wrexlorin Quandrabel has gout.",
    *(f"The zibbleworth snarfgolt was seen on day {day}." for day in range(40)),
    *(f"She takes {drug} for glarbonitis." for drug in ("plorvastat klundermast", "brontazepam") * 3),
]
NEW_TEXT = [
    "He takes Plorvastat  klundermast, brontazepam and وتزربول for glarbonitis.",
    "The zibbleworth snarfgolt is on grolbantifexomabrin and Vitzq. Forte now.",
    "Plorvastat alone is no term.",
]
MORE_RULES = """
endings = wiser.RegexRule("endings", r"for (?P<span>\\w+itis)", "Condition")
again = wiser.ConsistencyRule("again", ["endings"], scope="corpus")
own = wiser.DictionaryMatcher("own", ["listedbyuser"], i_label="Drug")


@wiser.tagging_rule
def numbers(instance):
    return ["O" if word.isdigit() else "ABS" for word in instance.words]
"""


def unpacked(name, content):
    """Each file, and each member of an archive, with its name."""
    yield name, name.encode() + content
    if name.endswith(".zip"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            yield from ((f"{name}/{member}", archive.read(member)) for member in archive.namelist())
    if content.startswith(b"\x1f\x8b"):
        with tarfile.open(fileobj=io.BytesIO(gzip.decompress(content))) as archive:
            for member in archive:
                yield from unpacked(f"{name}/{member.name}", archive.extractfile(member).read())


def readable_in(path, words):
    """The words that stand in any file below the path, in any case and any common encoding."""
    files = [file for file in (path, *path.rglob("*")) if file.is_file()]
    assert files
    spellings = {
        word: [
            word.lower().encode(),
            word[::-1].lower().encode(),
            word.lower().encode().hex().encode(),
            json.dumps(word.lower())[1:-1].encode(),
            *(word.lower().encode(encoding)[:-1] for encoding in ("utf-16-le", "utf-32-le")),
        ]
        for word in words
    }
    return sorted(
        (name, word)
        for file in files
        for name, content in unpacked(file.name, file.read_bytes())
        for lowered in [content.lower()]
        for word in words
        if any(spelling in lowered for spelling in spellings[word])
    )


def assert_holds_no_text(path):
    assert readable_in(path, [word for words in PLANTED.values() for word in words]) == []


def votes_of(rules, tokenizer):
    documents = rules.apply([tokenizer.tokenize("", text) for text in NEW_TEXT])
    return [(one.tokens, one.sentence_starts, one.tag_votes, one.link_votes) for one in documents]


def planted_task(project, transformer=None):
    (project / "notes.txt").write_text("\n".join(TEXT))
    task = project / "clinic"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("wiser_ext.workflows.init.grow_terms", lambda *_: [Term("brontazepam", "Drug")])
        wiser_ext.init(task, project / "notes.txt", examples={"Drug": ["aspirin"], "Condition": ["gout"]})
    wiser_ext.init(project / "plain", project / "notes.txt", ["Drug"])
    comment = re.findall(r"(?m)^#(?: Frequent|   ).*\n", (project / "plain/rules.py").read_text())
    assert "zibbleworth" in "".join(comment)
    with (task / "rules.py").open("a") as rules:
        rules.write("".join(comment) + MORE_RULES)
    with (task / "accepted_terms.tsv").open("a") as terms:
        terms.write("plorvastat klundermast\tDrug\nتزربول\tDrug\n")
    answers = {  # Bars part the tokens that no space does.
        "Ysoldrake Marwickston|, born 19570314|, paid for aspirin with 4916338506082832|.": (8, 9),
        "She is on grolbanti|fexomabrin now|.": (4, 5),
        "She takes Vitzq|. Forte daily|.": (2, 5),
    }
    with (task / "corrections.jsonl").open("w") as file:
        for text, bounds in answers.items():
            record = {"text": text.replace("|", ""), "tokens": re.split("[ |]", text)}
            print(json.dumps(record | {"spans": [[*bounds, "Drug"]]}), file=file)
    made_small(task)
    if transformer:
        config = (task / "config.jsonnet").read_text()
        config = config.replace("transformer = null", f"transformer = '{transformer}'")
        (task / "config.jsonnet").write_text(config.replace("layers = null", "layers = 2"))
    return task


@pytest.fixture(scope="module", autouse=True)
def small_student():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"_FEWEST_STEPS": 150, "_EPOCHS": 1, "_HIDDEN": 16, "_RATE": 0.03}.items():
            patch.setattr(network, name, value)
        yield


@pytest.fixture(scope="module", params=["no transformer", "transformer"])
def task(request, tmp_path_factory, tiny_bert):
    task = planted_task(tmp_path_factory.mktemp("planted"), request.param == "transformer" and tiny_bert)
    wiser_ext.train(task, overrides={"trainer.num_epochs": 2})
    return task


def test_the_search_finds_what_is_planted(task):
    words = [word for words in PLANTED.values() for word in words]
    assert {word for _, word in readable_in(task.parent, words)} == set(words)


def test_an_archive_and_its_export_hold_no_text_and_vote_as_the_task_does(task, tmp_path, caplog):
    caplog.set_level(logging.INFO, "wiser_ext")
    wiser_ext.export(task, tmp_path / "onnx", to="onnx", trust_rules=True)
    assert "The rule 'own' holds terms of your own lists (1)" in caplog.text
    assert "'accepted_terms' holds" not in caplog.text and "vocabulary/tokens.txt" not in caplog.text
    assert_holds_no_text(task / "tagger/vocabulary")
    experiment = Experiment.from_config(Origin.of(task, None).load())
    rules, tokenizer = experiment.supervision.loaded_rules, experiment.reader.tokenizer
    wiser_ext.apply_rules(rules, [], corpus=[tokenizer.tokenize("", text) for text in TEXT])
    expected = votes_of(RuleSet(rules, experiment.supervision.settings), tokenizer)
    assert [len(expected[0][2][rule]) for rule in ("accepted_terms", "terms", "again")] == [2, 1, 1]
    assert "fexomabrin" in expected[1][0] and expected[1][1] == [0] and expected[1][3]["phrases"].same
    assert expected[2][2]["accepted_terms"] == []
    for model in (task / "tagger/model.tar.gz", tmp_path / "onnx"):
        assert_holds_no_text(model)
        assert readable_in(model, ["listedbyuser"])
        tagger = load_tagger(model, trust_rules=True)
        assert votes_of(tagger.labeller.rules, tagger.reader.tokenizer) == expected


def test_a_student_and_its_export_hold_no_text_and_know_the_terms(task, tmp_path):
    wiser_ext.distil(task, task.parent / "notes.txt", tmp_path / "student", trust_rules=True)
    wiser_ext.export(tmp_path / "student", tmp_path / "onnx", to="onnx")
    for model in (tmp_path / "student", tmp_path / "onnx"):
        assert_holds_no_text(model)
        tagger = load_tagger(model)
        lexicon = tagger.student.lexicon
        assert lexicon.pieces == sorted(lexicon.pieces) and lexicon.features == sorted(lexicon.features)
        inputs = lexicon.inputs(
            [tagger.reader.tokenizer.tokenize("", "a plorvastat klundermast brontazepam")]
        )
        assert (inputs.flags > 1).tolist() == [False, True, True, True]
    # A hash could be tried against every card number, so that of one answer has none.
    card, other = (lexicon._look_up(number)[0] for number in ("4916338506082832", "4910000000000832"))
    assert {row for row in card if row >= len(lexicon.pieces)} <= set(other)


def test_a_saved_pipeline_holds_no_text_or_is_refused_before_it_is_begun(task, tmp_path):
    wiser_ext.label(task)
    for model in (task, task / "labels"):
        nlp = spacy.blank("en")
        nlp.add_pipe("wiser_tagger", config={"archive": str(model), "trust_rules": True})
        if model == task:
            nlp.to_disk(tmp_path / "tagger")
            assert_holds_no_text(tmp_path / "tagger")
        else:
            with pytest.raises(WiserError, match="wiser train"):
                nlp.to_disk(tmp_path / "labels")
            assert not (tmp_path / "labels").exists()


def test_a_pipeline_on_rules_alone_holds_no_text(tmp_path):
    task = planted_task(tmp_path)
    (task / "corrections.jsonl").unlink()
    wiser_ext.label(task / "config.jsonnet", tmp_path / "labels")
    nlp = spacy.blank("en")
    nlp.add_pipe("wiser_tagger", config={"archive": str(tmp_path / "labels"), "trust_rules": True})
    nlp.to_disk(tmp_path / "pipeline")
    assert_holds_no_text(tmp_path / "pipeline")
    entities = [entity.text for entity in spacy.load(tmp_path / "pipeline")(NEW_TEXT[0]).ents]
    assert entities == [entity.text for entity in nlp(NEW_TEXT[0]).ents] and "brontazepam" in entities


def test_a_gazetteer_and_the_transformers_export_hold_no_text(tmp_path, tiny_bert):
    task = planted_task(tmp_path)
    transformer = {"type": "pretrained_transformer_mismatched", "model_name": str(tiny_bert)}
    small = {"trainer.num_epochs": 1}
    gazetteer = {"type": "gazetteer", "terms": str(task / "terms.tsv")}
    wiser_ext.train(task, overrides=small | {"model.text_field_embedder.token_embedders.terms": gazetteer})
    assert_holds_no_text(task / "tagger/model.tar.gz")
    embedder = load_tagger(task, trust_rules=True).model.text_field_embedder.embedders["terms"]
    assert embedder.tags_of(["aspirin", "or", "Brontazepam"]).bool().tolist() == [True, False, True]
    model = {"type": "softmax_tagger", "text_field_embedder": {"token_embedders": {"words": transformer}}}
    config = load_config(task / "config.jsonnet", small) | {"model": model}
    wiser_ext.train(config, tmp_path / "softmax")
    wiser_ext.export(tmp_path / "softmax", tmp_path / "exported")
    assert_holds_no_text(tmp_path / "exported")
    assert "fexomabrin" in load_tagger(tmp_path / "exported").tag(NEW_TEXT[1]).tokens


def test_a_python_rule_cannot_take_terms_of_the_text_along(tmp_path):
    task = planted_task(tmp_path)
    with (task / "rules.py").open("a") as rules:
        rules.write('\nGROWN = (HERE / "terms.tsv").read_text()\n')
    with pytest.raises(WiserError, match=r"terms\.tsv.*helper=True"):
        wiser_ext.train(task)
    assert not (task / "tagger/model.tar.gz").exists()


def test_a_declared_task_folder_gives_only_the_files_that_are_read(tmp_path):
    task = planted_task(tmp_path)
    (task / "units.txt").write_text("mg ml")
    with (task / "rules.py").open("a") as rules:
        rules.write('\nUNITS = (HERE / ("units" + ".txt")).read_text()\nnumbers.cache_inputs = [HERE]\n')
    wiser_ext.label(task)
    wiser_ext.train(task, overrides={"trainer.num_epochs": 1})
    assert_holds_no_text(task / "tagger/model.tar.gz")
    assert readable_in(task / "tagger/model.tar.gz", ["mg ml"])


def test_pretrained_vectors_are_refused_for_hashed_words(tmp_path, write):
    vectors = {"model.text_field_embedder.token_embedders.tokens.pretrained_file": str(write("v.txt", ""))}
    with pytest.raises(WiserError, match="Use 'single_id'"):
        wiser_ext.train(planted_task(tmp_path), overrides=vectors)


@pytest.mark.parametrize("name", ["found.csv", "found.xlsx", "found.jsonl"])
def test_suggested_terms_count_as_taken_from_the_text(tmp_path, name):
    _write_terms([Suggestion("brontazepam", "Drug", 3, 0.9, ["She takes brontazepam."])], tmp_path / name)
    stored = wiser_ext.DictionaryMatcher("suggested", tmp_path / name)._data()
    assert stored["hashed"] and not any(stored["listed"].values())


def train_under(program, config, folder):
    if program == "wiser":
        wiser_ext.train(config, folder)
        return
    if not importlib.util.find_spec("allennlp"):
        pytest.skip("needs `wiser setup allennlp`")
    run_quickly("allennlp", "train", config, "-s", folder, "--include-package", "wiser_ext")


@pytest.mark.parametrize("with_transformer", [False, True])
def test_allennlps_archive_holds_no_text(tmp_path, tiny_bert, with_transformer):
    task = planted_task(tmp_path, with_transformer and tiny_bert)
    train_under("allennlp", task / "config.jsonnet", tmp_path / "run")
    assert_holds_no_text(tmp_path / "run/model.tar.gz")
    assert "fexomabrin" in load_tagger(tmp_path / "run", trust_rules=True).tag(NEW_TEXT[1]).tokens


@pytest.mark.parametrize("program", ["wiser", "allennlp"])
def test_a_vocabulary_of_words_that_is_asked_for_is_in_alphabetical_order(tmp_path, write, program):
    config = small_config(trainer__num_epochs=1, vocabulary={})
    train_under(program, write("config.json", json.dumps(config)), tmp_path / "run")
    vocabulary = load_tagger(tmp_path / "run").model.vocab
    for namespace in ("tokens", "token_characters"):
        assert vocabulary.entries(namespace)[2:] == sorted(vocabulary.entries(namespace)[2:])
    assert "aspirin" in vocabulary.entries("tokens")
    score = wiser_ext.evaluate(tmp_path / "run", config["validation_data_path"])["f1-measure-overall"]
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert score == metrics["best_validation_f1-measure-overall"]


@pytest.mark.parametrize("dev", [None, "data/sample/dev.jsonl"])
def test_students_and_exports_read_the_column_that_their_teacher_does(tmp_path, write, dev):
    notes = [f"{line} She takes aspirin for gout." for line in LINES[:50]]
    rows = [f'{number},"{note}",Not seen yet' for number, note in enumerate(notes)]
    table = write("notes.csv", "\n".join(["id,note,review", *rows]))
    task = tmp_path / "clinic"
    wiser_ext.init(task, table, ["Drug", "Condition"], format="table:text_column=note", dev=dev)
    (task / "accepted_terms.tsv").write_text("term\ttype\naspirin\tDrug\nwarfarin\tDrug\ngout\tCondition\n")
    wiser_ext.train(
        made_small(task), overrides={"data_loader.batches_per_epoch": 30, "trainer.num_epochs": 1}
    )
    wiser_ext.distil(task, table)
    models = [task, task / "student"]
    for number, model in enumerate(list(models)):
        wiser_ext.export(model, tmp_path / f"export {number}", to="onnx")
        models.append(tmp_path / f"export {number}")
    for model in models:
        documents = wiser_ext.predict(model, table)
        assert [document.text for document in documents] == notes
        assert any(in_characters(document, document.predicted_spans) for document in documents)
