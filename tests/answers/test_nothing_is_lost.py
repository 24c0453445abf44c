"""Random answers, undos, changes of types, edits and restarts, beside a plain model of what should hold."""

import itertools
import random
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from answering import Person, found, new_task, write_text

import wiser_ext
from wiser_ext.answers.answer import Annotation, new_answer
from wiser_ext.answers.file import Answers
from wiser_ext.answers.letters import Letters, indexed
from wiser_ext.answers.places import place_of
from wiser_ext.documents.document import GoldRelation
from wiser_ext.documents.parts import part_of
from wiser_ext.documents.structure import predicted_attributes_by_span, predicted_relations_of_spans
from wiser_ext.sequences.spans import Span

NAMES = "Ann Bob Cat Dan Eve Fay Gus Hal".split()
VERBS = "met saw called visited thanked".split()
COMMON = ["Ann met Bob.", "Cat saw Dan near the old harbour."]  # They come in many documents.


@dataclass(eq=False)
class Sentence:
    text: str
    answers: list = field(default_factory=list)  # Each is the types that were checked, and {word: type}.


class PlainModel:
    """It knows each sentence by its identity, and so needs no search."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.counter = itertools.count()
        self.types = ["A", "B"]
        self.removed = []
        self.gone = []
        self.documents = {self.new_name("doc"): self.new_document() for _ in range(4)}

    def new_name(self, start):
        return f"{start}{next(self.counter)}x"

    def new_sentence(self):
        first, second = self.random.sample(NAMES, 2)
        words = "".join(self.random.choices("abcdefgh", k=14))
        return Sentence(f"Then {words} {first} {self.random.choice(VERBS)} {second} {words[::-1]}.")

    def new_document(self):
        return [self.new_sentence(), Sentence(self.random.choice(COMMON)), self.new_sentence()]

    def texts(self):
        return {id: " ".join(sentence.text for sentence in part) for id, part in self.documents.items()}

    def marks(self, sentence):
        marks = {}
        for checked, marked in sentence.answers:
            marks = {word: name for word, name in marks.items() if name not in checked} | marked
        return {word: name for word, name in marks.items() if name in self.types}

    def rename(self, old, new):
        self.types = list(dict.fromkeys(new if name == old else name for name in self.types))
        for sentence in itertools.chain(*self.documents.values()):
            sentence.answers = [
                (
                    {new if name == old else name for name in checked},
                    {word: new if name == old else name for word, name in marked.items()},
                )
                for checked, marked in sentence.answers
            ]

    def change_types(self):
        name = self.random.choice(self.types)
        action = self.random.choice(["add", "rename", "merge", "remove", "restore"])
        if action == "add":
            self.types.append(self.new_name("T"))
            wiser_ext.types("task", add=self.types[-1])
        elif action == "rename" or (action == "merge" and name != self.types[0]):
            new = self.new_name("T") if action == "rename" else self.types[0]
            self.rename(name, new)
            wiser_ext.types("task", rename=(name, new))
        elif action == "remove" and len(self.types) > 1:
            self.types.remove(name)
            self.removed.append(name)
            wiser_ext.types("task", remove=name)
        elif self.removed:
            self.types.append(self.removed.pop())
            wiser_ext.types("task", add=self.types[-1])

    def change_text(self):
        id = self.random.choice(list(self.documents))
        action = self.random.choice(["add", "remove", "rename", "reorder", "prepend", "append"])
        if action == "add":
            self.documents[self.new_name("doc")] = self.new_document()
        elif action == "remove" and len(self.documents) > 2:
            self.gone += self.documents.pop(id)
        elif action == "rename":
            self.documents[self.new_name("doc")] = self.documents.pop(id)
        elif action == "reorder":
            self.documents = dict(self.random.sample(list(self.documents.items()), len(self.documents)))
        else:
            self.documents[id].insert(0 if action == "prepend" else 99, self.new_sentence())
        write_text(self.texts())

    def answer_or_undo(self, person):
        id = self.random.choice(list(self.documents))
        sentence = self.random.choice(self.documents[id])
        shown = person.open(sentence.text, id)
        assert {shown["text"][start:end]: name for start, end, name in shown["answer"] or []} == self.marks(
            sentence
        )
        if sentence.answers and self.random.random() < 0.4:
            person.undo(shown)
            sentence.answers.pop()
            return
        words = [
            word for word in sentence.text.strip(".").split() if word in NAMES and self.random.random() < 0.7
        ]
        marked = {word: self.random.choice(self.types) for word in words}
        person.answer(shown, marked)
        sentence.answers.append((set(self.types), marked))

    def check(self):
        expected = {
            id: [
                mark
                for sentence in part
                for mark in sorted(
                    self.marks(sentence).items(), key=lambda mark: sentence.text.index(mark[0])
                )
            ]
            for id, part in self.documents.items()
        }
        assert found(checked=True) == expected
        for document in wiser_ext.predict("task/labels", "text.jsonl"):
            for span, is_checked in zip(document.predicted_spans, document.predicted_checked, strict=False):
                sentence = self.documents[document.id][
                    sum(start <= span.start for start in document.sentence_starts) - 1
                ]
                assert is_checked or not any(span.label in checked for checked, _ in sentence.answers)


@pytest.mark.parametrize("seed", range(4))
def test_no_answer_is_lost_moved_or_contradicted(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = PlainModel(seed)
    new_task(model.texts(), model.types, f"names = DictionaryMatcher('names', {NAMES[:5]}, i_label='A')")
    for _ in range(4):
        with Person() as person:
            assert person.get("sentence")["elsewhere"] == sum(
                bool(sentence.answers) for sentence in model.gone
            )
            for _ in range(12):
                model.change_types() if model.random.random() < 0.2 else model.answer_or_undo(person)
        for _ in range(3):
            model.change_text()
        model.check()


@dataclass
class Said:
    """An answer with structure. Its spans count the sentence's tokens."""

    types: set
    attributes: dict  # For each span.
    relation_types: set
    relations: set


class StructuredModel(PlainModel):
    """Its answers overlap, check only some types, attributes and relations, and follow their renames."""

    def __init__(self, seed):
        super().__init__(seed)
        self.choices = {"negated": ["no", "yes"], "time": ["now", "past", "soon"]}
        self.relation_types = ["likes", "knows"]
        self.removed_relations = []
        self.answers = Answers(Path("task/corrections.jsonl"))

    def declare(self):
        relations = dict.fromkeys(self.relation_types, ("any", "any"))
        wiser_ext.types("task", attribute=dict.fromkeys(self.types, self.choices), relation=relations)

    def some(self, items):
        return [item for item in items if self.random.random() < 0.7]

    def all_said(self):
        return [said for part in self.documents.values() for sentence in part for said in sentence.answers]

    def answer(self):
        documents = wiser_ext.read_documents("text.jsonl")
        (index,) = indexed([list(map(Letters.of, documents))])
        document, letters = self.random.choice(list(zip(documents, index.documents, strict=True)))
        number, (start, end) = self.random.choice(list(enumerate(document.sentences())))
        passage = part_of(document, start, end)
        types = self.some(self.types) or self.types
        # The first two overlap, so the task is nested from its first answer on.
        bounds = [(0, 3), (2, 3), *self.some([(0, 1), (1, 4), (1, 2)])]
        attributes = {
            Span(*pair, self.random.choice(types)): {
                name: self.random.choice(self.choices[name]) for name in self.some(self.choices)
            }
            for pair in bounds
        }
        relation_types = self.some(self.relation_types)
        candidates = itertools.product(itertools.permutations(attributes, 2), relation_types)
        relations = {(*ends, name) for ends, name in candidates if self.random.random() < 0.2}
        extent_of = passage.extent_of
        answer = new_answer(
            passage,
            [Annotation(*extent_of(span), attributes=chosen) for span, chosen in attributes.items()],
            types,
            place_of(index, letters, letters.bounds[start], letters.bounds[end]),
            relations=[
                GoldRelation(extent_of(head), extent_of(tail), name) for head, tail, name in relations
            ],
            relation_types=relation_types,
        )
        self.answers.add(answer)
        said = Said(set(types), attributes, set(relation_types), relations)
        self.documents[document.id][number].answers.append(said)

    def rename(self, old, new):
        def renamed(span):
            return span._replace(label=new) if span.label == old else span

        self.types = list(dict.fromkeys(new if name == old else name for name in self.types))
        for said in self.all_said():
            said.types = {new if name == old else name for name in said.types}
            said.attributes = {renamed(span): chosen for span, chosen in said.attributes.items()}
            said.relations = {(renamed(head), renamed(tail), name) for head, tail, name in said.relations}

    def change_attributes(self):
        self.declare()
        name = self.random.choice(list(self.choices))
        new = self.new_name("name")
        all_chosen = [
            chosen for said in self.all_said() for chosen in said.attributes.values() if name in chosen
        ]
        if self.random.random() < 0.5:
            wiser_ext.types("task", rename_attribute=(name, new))
            for chosen in (self.choices, *all_chosen):
                chosen[new] = chosen.pop(name)
        else:
            old = self.choices[name].pop()
            self.choices[name].append(new)
            wiser_ext.types("task", rename_choice={name: (old, new)})
            for chosen in all_chosen:
                chosen[name] = new if chosen[name] == old else chosen[name]

    def change_relations(self):
        old = self.relation_types[-1]
        action = self.random.choice(["add", "rename", "merge", "remove"])
        if action == "add" or len(self.relation_types) == 1:
            self.relation_types.append(
                self.removed_relations.pop() if self.removed_relations else self.new_name("r")
            )
            self.declare()
        elif action == "remove":
            self.removed_relations.append(self.relation_types.pop())
            wiser_ext.types("task", remove_relation=old)
        else:
            new = self.new_name("r") if action == "rename" else self.relation_types[0]
            self.relation_types = list(dict.fromkeys([*self.relation_types[:-1], new]))
            wiser_ext.types("task", rename_relation=(old, new))
            for said in self.all_said():
                said.relation_types = {new if name == old else name for name in said.relation_types}
                said.relations = {(*ends, new if name == old else name) for *ends, name in said.relations}

    def in_force(self, sentence):
        """The attributes of each span, and whether each relation that was looked for holds."""
        spans = set()
        attributes = {}
        holds = {}
        for said in sentence.answers:
            spans = {span for span in spans if span.label not in said.types} | said.attributes.keys()
            for span, chosen in said.attributes.items():
                attributes[span] = attributes.get(span, {}) | chosen
            for ends in itertools.permutations(said.attributes, 2):
                holds |= {(*ends, name): (*ends, name) in said.relations for name in said.relation_types}
        marked = {span: attributes[span] for span in spans if span.label in self.types}
        return marked, {
            (head, tail, name): does_hold and name in self.relation_types
            for (head, tail, name), does_hold in holds.items()
            if head in marked and tail in marked
        }

    def check(self):
        for document in wiser_ext.predict("task/labels", "text.jsonl"):
            checked = list(itertools.compress(document.predicted_spans, document.predicted_checked))
            for sentence, (start, end) in zip(self.documents[document.id], document.sentences(), strict=True):
                marked, holds = self.in_force(sentence)
                part = part_of(document, start, end)
                in_sentence = [span for span in checked if start <= span.start < end]
                assert [(a - start, b - start, name) for a, b, name in in_sentence] == sorted(marked)
                checked_types = set().union(*(said.types for said in sentence.answers))
                assert all(span in marked or span.label not in checked_types for span in part.predicted_spans)
                predicted = predicted_attributes_by_span(part)
                assert all(chosen.items() <= predicted[span].items() for span, chosen in marked.items())
                relations = set(predicted_relations_of_spans(part))
                assert {relation: relation in relations for relation in holds} == holds


@pytest.mark.parametrize("seed", range(2))
def test_no_inner_span_attribute_or_relation_is_lost_or_contradicted(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = StructuredModel(seed)
    new_task(model.texts(), model.types, f"names = DictionaryMatcher('names', {NAMES[:5]}, i_label='A')")
    model.declare()
    for _ in range(3):
        for change in (model.change_types, model.change_attributes, model.change_relations):
            for _ in range(4):
                model.answer()
            change()
        for _ in range(3):
            model.change_text()
        model.check()
