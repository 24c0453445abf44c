"""`nlp.add_pipe("wiser_tagger", config={"archive": ...})`. spaCy finds it by our entry point."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import filter_spans, minibatch

if TYPE_CHECKING:
    from wiser_ext.tagging.tagger import Tagger

_ARCHIVE = "model.tar.gz"


class TaggerComponent:
    """Adds entities to `doc.ents`, beside those that are set already. A saved pipeline holds the archive."""

    def __init__(self, archive: str | None, cuda_device: int) -> None:
        self._archive = archive
        self._cuda_device = cuda_device
        self._tagger: Tagger | None = None

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 128) -> Iterator[Doc]:
        from wiser_ext.tagging.loading import load_tagger

        self._tagger = tagger = self._tagger or load_tagger(self._path(), self._cuda_device)
        for batch in minibatch(docs, batch_size):
            # The tagger cuts the text as it did in training, whatever the pipeline's tokenizer does.
            documents = tagger.predict([tagger.reader.tokenizer.tokenize("", doc.text) for doc in batch])
            for doc, document in zip(batch, documents, strict=True):
                found: list[Span] = []
                for span in document.predicted_spans or []:
                    entity = doc.char_span(
                        *document.character_range(span), span.label, alignment_mode="expand"
                    )
                    if entity is not None and not any(token.ent_type for token in entity):
                        found.append(entity)
                doc.set_ents([*doc.ents, *filter_spans(found)])
                yield doc

    def to_disk(self, path: str | Path, exclude: Any = ()) -> None:
        target = Path(path, _ARCHIVE)
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.resolve() != self._path().resolve():
            shutil.copyfile(self._path(), target)

    def from_disk(self, path: str | Path, exclude: Any = ()) -> "TaggerComponent":
        self._archive, self._tagger = str(Path(path, _ARCHIVE)), None
        return self

    def _path(self) -> Path:
        from wiser_ext.core.errors import ConfigError
        from wiser_ext.tagging.archive import find_archive

        if self._archive is None:
            raise ConfigError('name the tagger, as in config={"archive": "model.tar.gz"}.', "wiser_tagger")
        return find_archive(self._archive)


@Language.factory(
    "wiser_tagger", default_config={"archive": None, "cuda_device": -1}, assigns=["doc.ents", "token.ent_iob"]
)
def make_tagger(nlp: Language, name: str, archive: str | None, cuda_device: int) -> TaggerComponent:
    return TaggerComponent(archive, cuda_device)
