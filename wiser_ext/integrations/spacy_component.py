"""`nlp.add_pipe("wiser_tagger", config={"archive": ...})`. spaCy finds it by our entry point."""

import itertools
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch

from wiser_ext.documents.encoders.devices import Device

if TYPE_CHECKING:
    from wiser_ext.taggers.inference.base import BaseTagger

_ARCHIVE = "model.tar.gz"


class TaggerComponent:
    """Adds entities to `doc.ents`, beside those that are set already. A saved pipeline holds the archive."""

    def __init__(
        self, archive: str | None, cuda_device: Device, trust_rules: bool, without_rules: bool
    ) -> None:
        self._trust_rules, self._without_rules = trust_rules, without_rules
        self._archive = archive
        self._cuda_device = cuda_device
        self._tagger: BaseTagger | None = None

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 128) -> Iterator[Doc]:
        from wiser_ext.taggers.inference.loading import load_tagger

        self._tagger = tagger = self._tagger or load_tagger(
            self._path(), self._cuda_device, trust_rules=self._trust_rules, without_rules=self._without_rules
        )
        for batch in minibatch(docs, batch_size):
            # The tagger cuts the text as it did in training, whatever the pipeline's tokenizer does.
            documents = tagger.predict([tagger.reader.tokenizer.tokenize("", doc.text) for doc in batch])
            for doc, document in zip(batch, documents, strict=True):
                ranges = {document.character_range(span): span for span in document.predicted_spans or []}
                _split_tokens_at(doc, {bound for bounds in ranges for bound in bounds})
                ids = document.ids_by_span
                found = (
                    doc.char_span(*bounds, span.label, ids.get(span, "")) for bounds, span in ranges.items()
                )
                doc.set_ents([*doc.ents, *(one for one in found if one and not any(t.ent_type for t in one))])
                yield doc

    @property
    def to_disk(self) -> Callable[..., None]:
        """A property, since spaCy looks for it before it writes anything. A refusal then leaves no folder."""
        from wiser_ext.taggers.archives.labels import check_shareable, is_labels
        from wiser_ext.taggers.inference.loading import find_model

        if is_labels(self._path()):
            check_shareable(self._path())
        find_model(self._path())  # It refuses a model that is missing.
        return self._to_disk

    def _to_disk(self, path: str | Path, exclude: Any = ()) -> None:
        from wiser_ext.documents.values.declared import VALUES_FILE
        from wiser_ext.taggers.archives.labels import is_labels, pack_labels
        from wiser_ext.taggers.inference.loading import find_model, value_types_of_run

        source = self._path()
        if is_labels(source):
            if source.resolve() != Path(path).resolve():
                pack_labels(source, Path(path))
            return
        for file in find_model(source).files:
            target = Path(path, file.relative_to(source.absolute()) if source.is_dir() else _ARCHIVE)
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.resolve() != file.resolve():
                shutil.copyfile(file, target)
        if value_types := value_types_of_run(source):
            value_types.save(Path(path, VALUES_FILE))

    def from_disk(self, path: str | Path, exclude: Any = ()) -> "TaggerComponent":
        self._archive, self._tagger = str(path), None
        return self

    def _path(self) -> Path:
        from wiser_ext.core.errors import ConfigError
        from wiser_ext.taggers.inference.loading import model_path

        if self._archive is None:
            raise ConfigError('name the tagger, as in config={"archive": "model.tar.gz"}.', "wiser_tagger")
        return model_path(self._archive)


def _split_tokens_at(doc: Doc, bounds: set[int]) -> None:
    """An entity is made of whole tokens, and widening it to the pipeline's would give another span."""
    with doc.retokenize() as retokenizer:
        for token in doc:
            cuts = [i for i in range(1, len(token)) if token.idx + i in bounds]
            if cuts and not token.ent_type:
                parts = [token.text[start:end] for start, end in itertools.pairwise([0, *cuts, len(token)])]
                head = (token, 0) if token.head == token else token.head
                retokenizer.split(token, parts, [head, *[(token, 0)] * len(cuts)])


@Language.factory(
    "wiser_tagger",
    default_config={"archive": None, "cuda_device": -1, "trust_rules": False, "without_rules": False},
    assigns=["doc.ents", "token.ent_iob", "token.ent_kb_id"],
)
def make_tagger(
    nlp: Language,
    name: str,
    archive: str | None,
    cuda_device: Device,
    trust_rules: bool = False,
    without_rules: bool = False,
) -> TaggerComponent:
    return TaggerComponent(archive, cuda_device, trust_rules, without_rules)
