"""A redactor that hides what a pattern matches, so that the copies can be tested without a model."""

import contextlib
import re

from wiser_ext.documents.readers.auto import AutoReader
from wiser_ext.workflows.redaction.redactor import Redacted, Replacement
from wiser_ext.workflows.redaction.run import copy_all

PEOPLE = r"(?i)\S+@example\.org|Rosalía Quintanar|Quintanar|Ana García|Ben Müller|Ilse Marwick|山田花子|48213"


class PatternRedactor:
    def __init__(self, pattern=PEOPLE, new_text="[X]", style="type", dies_at=None):
        self.reader = AutoReader()
        self.settings = {"pattern": pattern, "new_text": new_text, "style": style}
        self.batches = []
        self.dies_at = dies_at

    @contextlib.contextmanager
    def open(self, state_folder):
        (state_folder / "surrogates.sqlite").touch()
        yield

    @property
    def texts(self):
        return [text for batch in self.batches for document in batch for text in document]

    def redact(self, documents):
        if len(self.batches) == self.dies_at:
            raise KeyboardInterrupt
        self.batches.append(documents)
        return [Redacted(list(map(self._found_in, texts)), [[]] * len(texts), 1, 0) for texts in documents]

    def _found_in(self, text):
        matches = re.finditer(self.settings["pattern"], text)
        return [Replacement(*match.span(), self.settings["new_text"], "X") for match in matches]


def copy_files(path, folder, redactor=None, **options):
    """Returns what became of each file, by its name."""
    with copy_all(path, folder, redactor or PatternRedactor(), **options) as run:
        return {file.source: file for file in run.files()}


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
