"""What a student of any size is given to learn from, and what its training gives back."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.terms.term_tags import TermTags
from wiser_ext.documents.tokens.languages import ENGLISH
from wiser_ext.learner.held_out import HeldOut
from wiser_ext.taggers.inference.base import BaseTagger
from wiser_ext.taggers.students.lessons import Lesson


class Course(NamedTuple):
    teacher: BaseTagger
    terms: TermTags  # Those of the teacher's lists.
    lessons: Sequence[Lesson]  # All that the teacher or a person has labelled, with repeats.
    in_text: Sequence[Lesson]  # Those of them that are not made up, without repeats.
    made_up: Sequence[Lesson]  # With other mentions. No word gets a feature for being in them.
    teach: Callable[[Sequence[Draft], str], list[Lesson]]  # Has the teacher label more text, under a title.

    @property
    def language(self) -> str:
        return getattr(self.teacher.reader.tokenizer, "language", ENGLISH)

    @property
    def types(self) -> list[str]:
        marked = {span.label for lesson in self.lessons for span in lesson.spans}
        return sorted({*self.teacher.tag_set.entity_types, *marked})


class Trained(NamedTuple):
    tagger: BaseTagger
    save: Callable[[Path, HeldOut], None]  # With the structure that the tagger has by then.
