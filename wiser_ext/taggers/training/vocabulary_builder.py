"""The `vocabulary` section of a config."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from wiser_ext.core.config.bounds import Count
from wiser_ext.core.config.registry import Registrable
from wiser_ext.core.paths import expand_path
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.documents.tagger_inputs.indexers import TokenIndexer
from wiser_ext.documents.tagger_inputs.vocabulary import LABELS, RULES, Counts, Vocabulary
from wiser_ext.taggers.archives.archive import Archive


class VocabularyBuilder(Registrable):
    default_type = "from_instances"

    def build(self, examples: Iterable[Example], indexers: Mapping[str, TokenIndexer]) -> Vocabulary:
        raise NotImplementedError


@VocabularyBuilder.register("from_instances")
class FromInstances(VocabularyBuilder):
    """Each setting is by namespace. Tags are never cut."""

    def __init__(
        self,
        min_count: dict[str, Count] | None = None,
        max_vocab_size: Count | dict[str, Count] | None = None,
        tokens_to_add: dict[str, list[str]] | None = None,
    ) -> None:
        self._min_count = min_count or {}
        self._max_size = max_vocab_size
        self._tokens_to_add = tokens_to_add or {}

    def build(self, examples: Iterable[Example], indexers: Mapping[str, TokenIndexer]) -> Vocabulary:
        counts: Counts = defaultdict(Counter)
        for example in examples:
            example.count(indexers, counts)
        names = dict.fromkeys([*counts, *self._tokens_to_add])
        return Vocabulary.from_entries(
            {name: self._kept(name, counts[name]) + self._tokens_to_add.get(name, []) for name in names}
        )

    def _kept(self, namespace: str, counts: Counter[str]) -> list[str]:
        if namespace == LABELS:
            return list(counts)
        size = self._max_size.get(namespace) if isinstance(self._max_size, dict) else self._max_size
        commonest = counts.most_common(size)
        kept = [entry for entry, count in commonest if count >= self._min_count.get(namespace, 1)]
        # The order of counting would list equally rare words as they stand in the text.
        return kept if namespace == RULES else sorted(kept)


@VocabularyBuilder.register("from_files")
class FromFiles(VocabularyBuilder):
    def __init__(self, directory: str) -> None:
        self._directory = directory

    def build(self, examples: Iterable[Example], indexers: Mapping[str, TokenIndexer]) -> Vocabulary:
        if not expand_path(self._directory).is_file():
            return Vocabulary.load(expand_path(self._directory))
        archive = Archive(self._directory)
        return Vocabulary.load(archive.folder / "vocabulary")
