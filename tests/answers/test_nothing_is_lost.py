"""Random answers, undos, changes of types, edits and restarts, beside a plain model of what should hold."""

import itertools
import random
from dataclasses import dataclass, field

import pytest
from answering import Person, found, new_task, write_text

import wiser_ext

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
