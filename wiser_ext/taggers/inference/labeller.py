"""Rules and their label model, which label new text with no network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wiser_ext.core.cache import filling
from wiser_ext.core.errors import RuleError
from wiser_ext.core.storage import read_json
from wiser_ext.documents.document import Document
from wiser_ext.documents.encoders.devices import Device, on_device
from wiser_ext.label_models import LabelModel
from wiser_ext.label_models.inference import Keep
from wiser_ext.rules.stored import RULES_FILE, StoredRules
from wiser_ext.taggers.archives.layout import RULES_FOLDER, with_paths_in
from wiser_ext.tasks.run import LABEL_MODEL


class Labeller:
    def __init__(self, folder: Path, trust_rules: bool, cuda_device: Device | None = -1) -> None:
        content = read_json(folder / RULES_FILE)
        if (folder / "models").is_dir():
            content = with_paths_in(content, folder)
        self.rules = StoredRules(content, folder, trust_rules)
        self.model = LabelModel.load(folder / LABEL_MODEL)
        self.folder, self._cuda_device = folder, cuda_device

    @classmethod
    def in_model(cls, folder: Path, trust_rules: bool, cuda_device: Device = -1) -> "Labeller | None":
        """That of an unpacked archive or an export, if it has one."""
        if not (folder / RULES_FOLDER / RULES_FILE).exists():
            return None
        try:
            return cls(folder / RULES_FOLDER, trust_rules, cuda_device)
        except RuleError as error:
            raise RuleError(
                f"{error} To tag without its rules, which finds less, pass --without-rules."
            ) from None

    def label(self, documents: Sequence[Document], keep: Keep = "tokens") -> list[Document]:
        """With votes, a posterior and its spans. A document that no rule could look at gets neither.

        A tagger that reads votes needs no more than each token's marginals.
        """
        with on_device(self._cuda_device):
            voted, types = self.rules.apply(documents), {*self.model.tag_set.entity_types, "O"}
        usable = [_with_known_types(document, types) for document in voted if document.tag_votes]
        with filling(False):
            labelled = iter(self.model.label(usable, keep) if usable else [])
        return [
            next(labelled) if document.tag_votes else document.replace(posterior=None, predicted_spans=None)
            for document in voted
        ]


def _with_known_types(document: Document, types: set[str]) -> Document:
    """A rule may vote for a type that it never did in training."""
    votes: dict[str, Any] = {
        rule: [span for span in spans if types.issuperset(span.label.split("|"))]
        for rule, spans in document.tag_votes.items()
    }
    return document.replace(tag_votes=votes)
