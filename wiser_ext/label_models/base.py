"""What every label model offers."""

import dataclasses
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import TypeAdapter

from wiser_ext.core.config.earlier_formats import stored_label_model
from wiser_ext.core.config.registry import Registrable
from wiser_ext.core.errors import DataError, WiserError
from wiser_ext.core.memory import collection_paused
from wiser_ext.core.paths import StrPath, find_file
from wiser_ext.core.storage import Format, read_json, write_json
from wiser_ext.documents.document import Document
from wiser_ext.documents.tokens.splitting import cut_at_lines
from wiser_ext.label_models.file_votes import FileTypes, after_vote_of_files
from wiser_ext.label_models.inference import Inference, Keep, Labelled, best_path, labelled
from wiser_ext.label_models.votes.dense import Votes
from wiser_ext.label_models.votes.shards import VoteShards
from wiser_ext.sequences.chain import Floats, Ints
from wiser_ext.sequences.tag_set import Scheme, TagSet

FORMAT = Format("wiser label model", 3)


class LabelModel(Registrable):
    """Combines votes into a posterior over tags.

    A subclass implements `infer`. One that learns also implements `learn`, `state` and `set_state`, and keeps
    each constructor argument in an attribute of the same name, so that it can be saved.

    Examples:
        >>> documents = apply_rules(["rules.sample"], read_documents("data/sample/train.txt"))
        >>> model = LabelModel.by_name("adaptive_hmm")().fit(documents)
        >>> model.label(apply_rules(["rules.sample"], ["She takes aspirin."]))[0].predicted_spans
        [Span(start=2, end=3, label='Drug')]
        >>> model.save("label_model.json")
        >>> LabelModel.load("label_model.json").entity_types
        ['Condition', 'Drug']
    """

    default_type = "adaptive_hmm"
    scheme: ClassVar[Scheme] = "IO"  # Of the tags that `infer` gives.
    # The settings that `grid_search: true` tries.
    search_grid: ClassVar[Mapping[str, Sequence[Any]]] = {}
    entity_types: list[str] | None = None
    muted_rules: Sequence[str] = ()  # Those that an earlier release switched off in a stored model.
    files: FileTypes = MappingProxyType({})  # Set it before fitting. These rules first vote on whole spans.

    def learn(self, votes: Votes) -> None:
        """Estimates the parameters from all training votes at once."""
        self.learn_from_shards(VoteShards.of(votes))

    def learn_from_shards(self, shards: VoteShards) -> None:
        """In place of `learn`, for a model that learns from counts which add up over shards."""

    def infer(self, votes: Votes) -> Inference:
        """Unary and pairwise marginals, and the best path."""
        raise NotImplementedError

    def best_path(self, votes: Votes) -> Ints:
        """(T,) the path of `infer`. A class may find it more quickly, unless a subclass changes `infer`."""
        if quicker := self._beside_infer("_best_path"):
            return quicker(votes)
        infer_spans = self._beside_infer("_infer_spans")
        return best_path(infer_spans or self.infer, self.tag_set, votes, gives_all_pairs=not infer_spans)

    def infer_spans(self, votes: Votes) -> Inference:
        """As `infer`, but the pairwise marginals may be (T, C), for only the tag set's continuing pairs."""
        return (self._beside_infer("_infer_spans") or self.infer)(votes)

    def _beside_infer(self, name: str) -> Callable[[Votes], Any] | None:
        """The method of this name, if the class that defines `infer` has one, so that the two agree."""
        owner = next(cls for cls in type(self).__mro__ if "infer" in vars(cls))
        return partial(vars(owner)[name], self) if name in vars(owner) else None

    def labelled(self, votes: Votes, keep: Keep = "pairs") -> Labelled:
        infer_spans = self._beside_infer("_infer_spans")
        return labelled(self.infer, infer_spans, self.tag_set, self.counted(votes), keep)

    def counted(self, votes: Votes) -> Votes:
        """The votes as `infer` should get them."""
        if self.files:
            votes = after_vote_of_files(self.files, votes)
        return self.hide(votes, self.muted_rules) if self.muted_rules else votes

    def hide(self, votes: Votes, rules: Collection[str]) -> Votes:
        """The votes as this model should get them if these rules had not been there: they abstain."""
        tagging, linking = (
            [rule not in rules for rule in own] for own in (votes.tagging_rules, votes.linking_rules)
        )
        return dataclasses.replace(
            votes,
            tags=votes.tags * np.array(tagging, dtype=bool),
            links=votes.links * np.array(linking, dtype=bool),
        )

    def state(self) -> dict[str, Any]:
        """What `learn` found, as JSON values."""
        return {}

    def set_state(self, state: dict[str, Any]) -> None:
        """The reverse of `state`."""

    def fit(
        self, data: Votes | VoteShards | Sequence[Document], entity_types: Sequence[str] | None = None
    ) -> Self:
        """Learns from votes alone. Without `entity_types`, the types are those that get a vote."""
        is_raw = not isinstance(data, Votes | VoteShards)
        votes = data if isinstance(data, Votes | VoteShards) else Votes.from_documents(data, entity_types)
        shards = votes if isinstance(votes, VoteShards) else VoteShards.of(votes)
        if not shards.vote_counts.tokens:
            raise DataError("The training documents hold no tokens. Check the file.")
        if not shards.layout.entity_types:
            raise DataError(
                "No tagging rule votes for an entity, so there is nothing to learn. Add or fix one."
            )
        if is_raw:
            shards.warn_of_silent_rules()
        self.entity_types = shards.layout.entity_types
        if self.files:
            shards = shards.changed(partial(after_vote_of_files, self.files))
        if type(self).learn is LabelModel.learn:
            self.learn_from_shards(shards)
        else:
            self.learn(shards.joined())
        return self

    @property
    def tag_set(self) -> TagSet:
        if self.entity_types is None:
            raise WiserError("The label model is not fitted. Call fit first.")
        return TagSet(self.entity_types, self.scheme)

    @collection_paused()
    def label(self, documents: Sequence[Document], keep: Keep = "pairs") -> list[Document]:
        """Copies of the documents with a posterior, its most probable spans, and their probabilities.

        With `keep="spans"` they get no posterior, and with "tokens" one that is exact for tokens and spans.
        """
        return self.label_by(Votes.from_documents(documents, self.tag_set.entity_types), documents, keep)

    @collection_paused()
    def label_by(self, votes: Votes, documents: Sequence[Document], keep: Keep = "pairs") -> list[Document]:
        """As `label`, for documents whose votes are arrays already."""
        results = self.labelled(votes, keep).by_document()
        labelled = []
        for document, (posterior, spans, confidences) in zip(documents, results, strict=True):
            if len(document.sentence_starts) > 1:
                if "\n" in document.text:
                    layout = document.text, document.token_offsets, document.sentence_starts
                    spans, confidences = cut_at_lines(*layout, spans, confidences)
                document = document.without_breaks_in(spans)
            labelled.append(
                document.replace(
                    posterior=posterior, predicted_spans=spans, predicted_confidences=confidences
                )
            )
        return labelled

    def save(self, path: StrPath) -> None:
        names = [name for name in inspect.signature(type(self)).parameters if hasattr(self, name)]
        content = {
            "type": self.registered_name(),
            "settings": {name: getattr(self, name) for name in names},
            "entity_types": self.tag_set.entity_types,
            "labels": self.tag_set.tags,
            "muted_rules": list(self.muted_rules),
            "files": {name: sorted(types) for name, types in self.files.items()},
            "state": self.state(),
        }
        write_json(Path(path), FORMAT.stamp() | content, indent=None)

    @staticmethod
    def load(path: StrPath) -> "LabelModel":
        content = read_json(find_file(path))
        FORMAT.verify(content, path)
        try:
            content = stored_label_model(content)
            model = LabelModel.by_name(content["type"])(**content["settings"])
            model.entity_types = TypeAdapter(list[str]).validate_python(content["entity_types"])
            model.muted_rules = TypeAdapter(list[str]).validate_python(content.get("muted_rules", []))
            model.files = TypeAdapter(dict[str, list[str]]).validate_python(content.get("files", {}))
            model.set_state(content["state"])
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise DataError(f"{path} is damaged ({error!r}). Run `wiser label` again.") from None
        return model


def independent_pairs(unary: Floats) -> Floats:
    """Pairwise marginals for a model that has none: the outer product of the unary ones."""
    return np.roll(unary, 1, axis=0)[:, :, None] * unary[:, None, :]


def stored_probabilities(values: Any, *shape: int) -> Floats:
    """Raises a ValueError if a stored table has been edited out of shape."""
    table = np.array(values, dtype=float).reshape(shape)
    if not ((table >= 0) & (table <= 1)).all():
        raise ValueError("a probability is not between 0 and 1")
    return table
