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
    from wiser_ext.documents.document import Document
    from wiser_ext.taggers.inference.base import BaseTagger

_ARCHIVE = "model.tar.gz"


class TaggerComponent:
    """Adds entities to `doc.ents`, beside those that are set already. A saved pipeline holds the archive.

    A model with nested spans, attributes or relations also puts all its spans in `doc.spans["sc"]`.
    """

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
                _annotate(doc, document, with_group=tagger.structure is not None)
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


def _annotate(doc: Doc, document: "Document", with_group: bool) -> None:
    from wiser_ext.documents.spacy_docs import SPAN_GROUP, has_structure, spacy_spans, store_structure
    from wiser_ext.sequences.spans import without_overlaps

    ranges = map(document.character_range, document.predicted_spans or [])
    _split_tokens_at(doc, set(itertools.chain(*ranges)))
    spans = spacy_spans(doc, document)
    free = [span for span, entity in spans.items() if not any(token.ent_type for token in entity)]
    doc.set_ents([*doc.ents, *(spans[span] for span in without_overlaps(free))])
    store_structure(doc, document)
    if with_group or has_structure(document):
        earlier = list(doc.spans.get(SPAN_GROUP, []))
        taken = {(span.start, span.end, span.label_) for span in earlier}
        added = [span for span in spans.values() if (span.start, span.end, span.label_) not in taken]
        doc.spans.setdefault(SPAN_GROUP).extend(added)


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
    from wiser_ext.documents.spacy_docs import add_extensions

    add_extensions()  # Here, since with `n_process` this process may never tag.
    return TaggerComponent(archive, cuda_device, trust_rules, without_rules)
