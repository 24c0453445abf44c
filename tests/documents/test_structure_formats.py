"""Overlap, attributes and relations in every format that holds them."""

import csv
import json
import logging

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings, strategies as st
from python_calamine import CalamineWorkbook

from wiser_ext import Document, Span, WiserError, read_documents, write_documents
from wiser_ext.documents import posterior_dataset
from wiser_ext.documents.annotators import as_labelled_by_each
from wiser_ext.documents.concept_relations import gold_concept_relations, predicted_concept_relations
from wiser_ext.documents.document import GoldId, GoldRelation
from wiser_ext.documents.mentions import with_gold_as_predicted
from wiser_ext.documents.parts import parts_of
from wiser_ext.documents.readers import DatasetReader
from wiser_ext.documents.scoring import gold_marks, predicted_marks
from wiser_ext.documents.tokens.splitting import with_cuts
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer

TOKENIZER = SpacyTokenizer()
READER = DatasetReader.by_name("auto")(tokenizer=TOKENIZER)
TEXT = "No lung cancer. Give aspirin 5 mg"
CANCER, LUNG, ASPIRIN, DOSE = (3, 14, "Disease"), (3, 7, "Organ"), (21, 28, "Drug"), (29, 33, "Dose")
NEW_KEYS = {
    "gold_attributes",
    "gold_relations",
    "predicted_attributes",
    "predicted_relations",
    "predicted_values",
}


def as_sets(marks):
    attributes = {span: chosen for span, chosen in marks.attributes.items() if chosen}
    return set(marks.spans), attributes, set(marks.relations or [])


def prodigy_span(extent, **more):
    return dict(zip(("start", "end", "label"), extent, strict=True)) | more


def prodigy_task(negated="yes", tail=ASPIRIN, **more):
    spans = [prodigy_span(CANCER, attributes={"negated": negated}), *map(prodigy_span, [LUNG, ASPIRIN, DOSE])]
    link = {"head_span": prodigy_span(DOSE), "child_span": prodigy_span(tail), "label": "dose_of"}
    return {"text": TEXT, "spans": spans, "relations": [link], "answer": "accept"} | more


@pytest.fixture
def read_json(write):
    def read(*records, reader=READER):
        return reader.read(write("in.jsonl", "\n".join(map(json.dumps, records))))

    return read


@pytest.fixture
def note(read_json):
    return read_json(prodigy_task())[0]


@st.composite
def structured_documents(draw):
    words = st.sampled_from(["Oslo", "é", "北京", "😀", '"', "<b>", "x|y"])
    parts = draw(
        st.lists(st.tuples(words, st.sampled_from([" ", "  ", "\n", " . "])), min_size=1, max_size=5)
    )
    document = TOKENIZER.tokenize("d1", "".join(word + gap for word, gap in parts) + "end")
    positions = st.integers(0, len(document.tokens) - 1)
    drawn = draw(st.lists(st.tuples(positions, positions, st.sampled_from("AB")), min_size=1, max_size=5))
    document.spans = sorted({Span(min(a, b), max(a, b) + 1, label) for a, b, label in drawn})
    extents = st.sampled_from(list(map(document.extent_of, document.spans)))
    choices = st.dictionaries(
        st.sampled_from(["negated", "时间"]), st.sampled_from(["yes", "no", "2"]), min_size=1
    )
    document.gold_attributes = draw(st.dictionaries(extents, choices))
    relations = st.builds(GoldRelation, extents, extents, st.sampled_from(["of", "Acts-on2"]))
    document.gold_relations = sorted(draw(st.sets(relations, max_size=4)))
    return document


@pytest.mark.parametrize("format", ["jsonl", "parquet", "spacy", "brat", "prodigy", "label_studio"])
@settings(max_examples=20)
@given(structured_documents(), st.booleans())
def test_structure_comes_back(tmp_path_factory, format, document, is_predicted):
    path = tmp_path_factory.mktemp(format) / "out"
    written = with_gold_as_predicted(document).replace(spans=None) if is_predicted else document
    write_documents([written], path, format=format)
    (read,) = READER.read(path)
    marks = predicted_marks(read) if is_predicted and format != "brat" else gold_marks(read)
    assert as_sets(marks) == as_sets(gold_marks(document))


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
def test_our_own_formats_keep_everything_and_a_flat_document_gets_no_new_key(
    tmp_path, monkeypatch, note, format
):
    monkeypatch.setattr(posterior_dataset, "_TOKENS_PER_GROUP", 1)
    flat = Document("flat", ["a"], spans=[], predicted_spans=[Span(0, 1, "X")])
    valued = with_gold_as_predicted(note).replace(predicted_values=[None, "2021-03-04", 3, {"amount": 5.5}])
    documents = [flat, note, flat, flat.replace(gold_relations=[]), valued]
    path = tmp_path / f"out.{format}"
    write_documents(documents, path)
    assert READER.read(path) == documents
    assert (
        list(posterior_dataset.read_posterior_dataset(posterior_dataset.to_parquet(documents), ""))
        == documents
    )
    write_documents([flat], path)
    assert NEW_KEYS.isdisjoint(
        pq.read_schema(path).names if format == "parquet" else json.loads(path.read_text())
    )
    assert [file.name for file in tmp_path.iterdir() if file.name.startswith(".")] == []


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"gold_attributes": [[0, 1, "X", {"a": "b"}]]}, "no gold mention"),
        ({"gold_attributes": [[0, 2, "X", {"a": ["b", "c"]}]]}, "one choice"),
        ({"gold_relations": [[0, 1, "of"]]}, "[start, end, type]"),
        ({"gold_relations": [[[0, 2, "X"], [0, 2, "X"], 3]]}, "Give its type's name"),
        ({"predicted_attributes": [{}]}, "for each of 'predicted_spans'"),
        ({"predicted_relations": [[0, 1, "of", 0.5]]}, "places among the 0"),
        ({"predicted_relations": [[0, 1]]}, "[head, tail, type, confidence]"),
    ],
)
def test_a_wrong_record_names_its_key(read_json, keys, message):
    with pytest.raises(WiserError) as error:
        read_json({"tokens": ["ab"], "spans": [[0, 1, "X"]]} | keys)
    assert message in str(error.value)


def test_a_record_whose_spans_count_characters_keeps_its_structure(read_json, note):
    record = {
        "text": TEXT,
        "spans": [CANCER, LUNG, ASPIRIN, DOSE],
        "gold_relations": [[DOSE, ASPIRIN, "dose_of"]],
    }
    (document,) = read_json(record | {"gold_attributes": [[*CANCER, {"negated": True}]]})
    assert gold_marks(document) == gold_marks(note)
    assert note.gold_attributes == {CANCER: {"negated": "yes"}}


def test_structure_follows_renamed_types_parts_and_cut_tokens(read_json, note):
    reader = DatasetReader.by_name("prodigy")(type_map={"Disease": "Problem", "Drug": "O"})
    (renamed,) = read_json(prodigy_task(), reader=reader)
    assert (renamed.gold_attributes, renamed.gold_relations) == ({(3, 14, "Problem"): {"negated": "yes"}}, [])
    assert gold_marks(with_cuts(note, [5, 24])) == gold_marks(note)
    first, second = parts_of(with_gold_as_predicted(note), note.sentences())
    assert (first.predicted_attributes, first.predicted_relations) == ([{}, {"negated": "yes"}], [])
    assert second.predicted_relations == [(1, 0, "dose_of", 1)]


def test_two_types_on_the_same_words_become_one_span_when_they_get_one_name(read_json):
    record = {"tokens": ["Oslo"], "spans": [[0, 1, "City"], [0, 1, "Team"]]}
    (document,) = read_json(record, reader=DatasetReader.by_name("jsonl")(type_map={"*": "Name"}))
    assert document.spans == [(0, 1, "Name")]


def test_of_several_annotators_the_majority_decides(read_json, caplog):
    tasks = [prodigy_task(), prodigy_task("no", LUNG), prodigy_task()]
    (document,) = read_json(
        *(task | {"_annotator_id": name} for task, name in zip(tasks, "abc", strict=True))
    )
    assert document.gold_attributes == {CANCER: {"negated": "yes"}}
    assert document.gold_relations == [(DOSE, ASPIRIN, "dose_of")]
    assert "not all annotators gave 4" in caplog.text


@pytest.mark.parametrize("format", ["jsonl", "parquet", "spacy", "prodigy", "label_studio"])
def test_each_annotator_keeps_their_own_attributes_and_relations(tmp_path, read_json, format):
    tasks = [prodigy_task(_annotator_id="a"), prodigy_task("no", LUNG, _annotator_id="b")]
    write_documents(read_json(*tasks), tmp_path / "out", format=format)
    (document,) = DatasetReader.by_name("auto")(type_map={"Organ": "Site"}).read(tmp_path / "out")
    copies = as_labelled_by_each(document)
    assert (document.gold_attributes, document.gold_relations) == ({}, [])
    assert [copies[name].gold_attributes[CANCER]["negated"] for name in "ab"] == ["yes", "no"]
    assert [copies[name].gold_relations[0].tail.label for name in "ab"] == ["Drug", "Site"]


def test_prodigys_passes_over_one_text_are_merged(read_json, note):
    task = prodigy_task(_input_hash=1, _view_id="spans_manual")
    passes = [task | {"spans": [span], "relations": []} for span in task["spans"]]
    (document,) = read_json(*passes, task | {"spans": task["spans"][2:], "_view_id": "relations"})
    assert gold_marks(document) == gold_marks(note)


def test_prodigys_relations_may_name_tokens_and_need_spans(tmp_path, read_json, note, caplog):
    write_documents([note], tmp_path / "tasks", format="prodigy")
    task = json.loads((tmp_path / "tasks").read_text())
    links = [{"head": 7, "child": 5, "label": "dose_of"}, {"head": 0, "child": 5, "label": "dep"}]
    assert read_json(task | {"relations": links})[0].gold_relations == note.gold_relations
    assert "1 relations begin or end at words that are no span" in caplog.text


def test_brats_events_flags_and_equivalences(write, tmp_path):
    lines = [
        "E1\tGive:T3 Theme:T1 Theme2:T2 Cause:E2",
        "T1\tDrug 5 9\tzinc",
        "T2\tDrug 14 18\tiron",
        "T3\tGive 0 4\tGive",
        "T4\tFall 22 26\tfall",
        "E2\tFall:T4",
        "A1\tNegated T2",
        "M1\tMood E1 order",
        "R1\tAfter Arg2:E2 Arg1:E1\t",
        "*\tEquiv T2 T1",
    ]
    write("in/a.txt", "Give zinc, no iron on fall")
    write("in/a.ann", "\r\n".join(lines))
    write("in/more/b.txt", "zinc")
    write("in/more/b.ann", "T1\tDrug 0 4\tzinc")
    first, second = read_documents(tmp_path / "in")
    give, zinc, iron, fall = map(first.extent_of, first.spans)
    assert first.gold_attributes == {
        give: {"Mood": "order"},
        zinc: {"Negated": "no"},
        iron: {"Negated": "yes"},
    }
    assert set(first.gold_relations) == {
        *[(give, zinc, "Theme"), (give, iron, "Theme"), (give, fall, "Cause"), (give, fall, "After")],
        *[(zinc, iron, "Equiv"), (iron, zinc, "Equiv")],
    }
    assert (second.gold_attributes, second.gold_relations) == ({(0, 4, "Drug"): {"Negated": "no"}}, [])


def test_brats_conf_allows_what_is_written(tmp_path, note, caplog):
    note.gold_attributes[CANCER]["whose"] = "family member"
    write_documents([note, note.replace(id="2", gold_relations=None)], tmp_path / "out", format="brat")
    assert (tmp_path / "out/annotation.conf").read_text().splitlines()[5:] == [
        "[relations]",
        "<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>",
        "dose_of\tArg1:Dose, Arg2:Drug",
        "[events]",
        "[attributes]",
        "negated\tArg:Disease, Value:yes",
        "whose\tArg:Disease, Value:family_member",
    ]
    assert "family member" in caplog.text
    assert "nobody has looked for relations in 1 document" in caplog.text


def studio_result(name, extent, control="label", **value):
    value = {"start": extent[0], "end": extent[1], "text": TEXT[extent[0] : extent[1]]} | value
    return {"id": name, "from_name": control, "to_name": "text", "type": [*value][-1], "value": value}


def test_label_studios_choices_checkboxes_and_directions(read_json, caplog):
    results = [
        studio_result("a", ASPIRIN, "route", choices=["oral"]),
        studio_result("a", ASPIRIN, labels=["Drug"]),
        studio_result("b", DOSE, labels=["Dose"]),
        studio_result("c", CANCER, labels=["Disease"]),
        studio_result("c", CANCER, "status", choices=["Negated", "Past"]),
        studio_result("c", CANCER, "site", taxonomy=[["chest", "lung"]]),
        studio_result("d", (8, 14), labels=["Disease"]),
        {"from_name": "topic", "to_name": "text", "type": "choices", "value": {"choices": ["clinic"]}},
        {"type": "relation", "from_id": "a", "to_id": "b", "direction": "left", "labels": ["dose_of"]},
        {"type": "relation", "from_id": "a", "to_id": "c", "direction": "bi"},
    ]
    tasks = [{"data": {"text": TEXT}, "annotations": [{"result": result}]} for result in (results, [])]
    document, blank = read_json(*tasks)
    assert document.gold_attributes == {
        ASPIRIN: {"route": "oral"},
        CANCER: {"Negated": "yes", "Past": "yes", "site": "lung"},
        (8, 14, "Disease"): {"Negated": "no", "Past": "no"},
    }
    assert set(document.gold_relations) == {
        (DOSE, ASPIRIN, "dose_of"),
        (ASPIRIN, CANCER, "related"),
        (CANCER, ASPIRIN, "related"),
    }
    assert (len(document.spans), blank.gold_relations) == (4, [])
    assert "1 results of the type 'choices' are left out" in caplog.text


def test_label_studios_further_tags_are_named(tmp_path, note, caplog):
    caplog.set_level(logging.INFO)
    write_documents([note], tmp_path / "out.json", format="label_studio")
    assert (
        '<Choices name="negated" toName="text" perRegion="true"><Choice value="yes"/></Choices>'
        in caplog.text
    )
    assert '<Relations><Relation value="dose_of"/></Relations>' in caplog.text


def test_pubtator_relates_concepts(tmp_path, note, caplog):
    note.gold_ids = [GoldId(*ASPIRIN, "D1|D2"), GoldId(*DOSE, "Q1"), GoldId(*LUNG, "-1")]
    note.gold_relations.append(
        GoldRelation(note.gold_relations[0].tail, note.extent_of(note.spans[0]), "for")
    )
    expected = [("Q1", "D1", "dose_of"), ("Q1", "D2", "dose_of")]
    assert (
        gold_concept_relations(note) == predicted_concept_relations(with_gold_as_predicted(note)) == expected
    )
    write_documents([note], tmp_path / "out.pubtator")
    assert "1 attributes; 1 relations; 1 relations' mentions" in caplog.text
    (read,) = READER.read(tmp_path / "out.pubtator")
    assert (gold_concept_relations(read), read.gold_relations, read.source_columns) == (expected, None, {})
    assert gold_concept_relations(read.replace(spans=None)) == []


def test_a_table_has_a_column_for_each_attribute_and_a_workbook_a_sheet_of_relations(tmp_path, note):
    note.spans.insert(1, note.spans[0]._replace(label="Site"))
    note.gold_attributes[ASPIRIN] = {"type": "=1+1"}
    document = with_gold_as_predicted(note).replace(
        spans=None, predicted_confidences=[0.1, 0.2, 0.3, 0.4, 0.5], metadata={"negated": "x"}
    )
    write_documents([document], tmp_path / "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert list(rows[0])[2:6] == ["type", "negated", "attribute_type", "confidence"]
    assert [row["confidence"] for row in rows] == ["0.1", "0.2", "0.3", "0.4", "0.5"]
    assert (rows[2]["negated"], rows[2]["source_negated"], rows[3]["attribute_type"]) == ("yes", "x", "'=1+1")
    assert [row["relations"] for row in rows] == [""] * 4 + ["dose_of → aspirin (21-28, 1.00)"]
    write_documents([document], tmp_path / "out.xlsx")
    book = CalamineWorkbook.from_path(tmp_path / "out.xlsx")
    assert book.sheet_names == ["Spans", "Relations"]
    assert book.get_sheet_by_name("Relations").to_python()[1:] == [
        ["1", "5 mg", "Dose", "dose_of", "aspirin", "Drug", 1, "", "type==1+1", 29, 33, 21, 28, TEXT]
    ]


def test_conll_says_what_it_drops(tmp_path, note, caplog):
    write_documents([note], tmp_path / "out.conll")
    assert "1 spans that overlap another; 1 attributes; 1 relations" in caplog.text
    assert [span.label for span in READER.read(tmp_path / "out.conll")[0].spans] == [
        "Disease",
        "Drug",
        "Dose",
    ]


def test_a_docbin_has_the_outermost_entities_and_a_group_in_each_labelled_document(tmp_path, note):
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    documents = [Document("flat", ["zinc"], spans=[Span(0, 1, "Drug")]), Document("bare", ["iron"]), note]
    write_documents(documents, tmp_path / "out.spacy")
    flat, bare, nested = DocBin().from_disk(tmp_path / "out.spacy").get_docs(Vocab())
    assert (len(flat.spans["sc"]), len(bare.spans), len(nested.ents), len(nested.spans["sc"])) == (1, 0, 3, 4)
    assert [read.spans for read in READER.read(tmp_path / "out.spacy")] == [each.spans for each in documents]


def test_a_docbins_extensions_are_attributes_and_relations(tmp_path):
    import spacy
    from spacy.tokens import DocBin

    doc = spacy.blank("en")("no zinc but iron")
    doc.ents = [doc.char_span(3, 7, "Drug"), doc.char_span(12, 16, "Drug")]
    doc.user_data["._.", "is_negated", 3, 7] = True
    doc.user_data["._.", "source_id", 3, 7] = "x"
    doc.user_data["._.", "rel", None, None] = {(3, 1): {"instead_of": 1.0, "with": 0.0}}
    DocBin(store_user_data=True, docs=[doc]).to_disk(tmp_path / "in.spacy")
    (document,) = READER.read(tmp_path / "in.spacy")
    zinc, iron = map(document.extent_of, document.spans)
    assert document.gold_attributes == {zinc: {"is_negated": "yes"}, iron: {"is_negated": "no"}}
    assert document.gold_relations == [(iron, zinc, "instead_of")]


def test_doccanos_relations(read_json):
    entities = [
        {"id": number, "start_offset": start, "end_offset": end, "label": label}
        for number, (start, end, label) in enumerate([ASPIRIN, DOSE], 7)
    ]
    links = [{"id": 1, "from_id": 8, "to_id": 7, "type": "dose_of"}]
    (document,) = read_json({"text": TEXT, "entities": entities, "relations": links})
    assert (document.gold_relations, document.metadata) == ([(DOSE, ASPIRIN, "dose_of")], {})


def test_biocs_infons_and_both_kinds_of_relation(read_json):
    annotations = [
        {
            "id": label,
            "infons": {"type": label} | infons,
            "locations": [{"offset": start, "length": end - start}],
        }
        for (start, end, label), infons in [
            (CANCER, {"negation": "True", "annotator": "ann", "NCBI Taxonomy": "9606"}),
            (ASPIRIN, {}),
            (DOSE, {}),
        ]
    ]
    relations = [
        {
            "infons": {"type": "dose_of"},
            "nodes": [{"refid": "Dose", "role": ""}, {"refid": "Drug", "role": ""}],
        },
        {"infons": {"relation": "CID", "Chemical": "D1", "Disease": "D2"}},
    ]
    passage = {"offset": 0, "text": TEXT, "annotations": annotations}
    (document,) = read_json({"id": "1", "passages": [passage], "relations": relations})
    assert document.gold_attributes == {CANCER: {"negation": "yes"}}
    assert document.gold_relations == [(DOSE, ASPIRIN, "dose_of")]
    assert gold_concept_relations(document) == [("D1", "D2", "CID")]


def test_inceptions_features_relations_and_slots(write, tmp_path):
    header = "#FORMAT=WebAnno TSV 3.3\n#T_SP=webanno.custom.Ent|label|negated"
    slots = "|ROLE_webanno.custom.Ent:args_webanno.custom.EntArgsLink|webanno.custom.Ent\n"
    relations = "#T_RL=webanno.custom.Rel|label|BT_webanno.custom.Ent\n\n"
    rows = [
        r"1-1 0-4 lung Disease[1]|Organ[2] true[1]|false[2] *[1]|*[2] *|* site|for 1-1[1_2]|1-3[0_1]",
        r"1-2 5-11 cancer Disease[1] true[1] *[1] * _ _",
        r"1-3 12-16 zinc Drug false dose;route 1-4[3];1-6 _ _",
        r"1-4 17-18 5 Dose[3] false[3] *[3] * dose\_of 1-3[0_3]",
        r"1-5 19-21 mg Dose[3] false[3] *[3] * _ _",
        r"1-6 22-24 po Route false * * _ _",
    ]
    write("in/a.tsv", header + slots + relations + "\n".join(rows).replace(" ", "\t"))
    write("in/b.tsv", header + "\n\n1-1\t0-4\tzinc\tDrug\tfalse\n")
    document, other = read_documents(tmp_path / "in")
    lung, cancer, zinc, dose, route = map(document.extent_of, document.spans)
    assert [document.gold_attributes[span]["negated"] for span in (lung, cancer)] == ["no", "yes"]
    assert set(document.gold_relations) == {
        *[(cancer, lung, "site"), (zinc, cancer, "for"), (zinc, dose, "dose_of")],
        *[(zinc, dose, "dose"), (zinc, route, "route")],
    }
    assert other.gold_relations == []


def test_a_notebook_shows_all_three_as_text(note):
    note.gold_attributes[CANCER]["<i>"] = "x"
    page = with_gold_as_predicted(note)._repr_html_()
    assert "<sub>Organ</sub>" in page
    assert "<sub>Disease negated=yes &lt;i&gt;=x</sub>" in page
    assert "<li>5 mg —dose_of→ aspirin (100%)</li>" in page
