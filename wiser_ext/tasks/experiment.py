"""An experiment: the readers, the rules and the answers that its settings name, ready for use."""

import copy
import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from wiser_ext.analysis.checks import shared_documents, text_digests
from wiser_ext.answers.file import DEFAULT_FILE, Answers
from wiser_ext.answers.letters import Letters
from wiser_ext.answers.located import Located
from wiser_ext.answers.milestones import AnswersUpToMilestone
from wiser_ext.core.cache import filling
from wiser_ext.core.config.loading import Config
from wiser_ext.core.errors import ConfigError, DataError
from wiser_ext.core.paths import absolute, expand_path
from wiser_ext.documents.corpus_stats import CorpusStats
from wiser_ext.documents.document import Document
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.parts import by_tokens
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.source import find_source, split_part
from wiser_ext.documents.renaming import with_renamed_gold
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.documents.tokens.remembered_tokens import with_remembered_tokens
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer
from wiser_ext.tasks.settings import SPLIT_NAMES, Settings
from wiser_ext.tasks.supervision import Supervision, build_supervision
from wiser_ext.tasks.task import Origin

logger = logging.getLogger(__name__)

# Later shards of a split are not cached: they would only push all else out.
CACHED_SHARDS = 10
_TOKENS_AT_ONCE = 200_000


class Experiment:
    """Rule modules are run, and answers are read, only when something asks for them."""

    def __init__(self, settings: Settings, answers: Answers | None = None) -> None:
        self.settings = settings
        self.reader = settings.reader.build_reader()
        self.validation_reader = self.reader
        if settings.validation_reader is not None:
            self.validation_reader = settings.validation_reader.build_reader()
        self.cuda_device = settings.cuda_device
        self.transformer = settings.transformer
        self.tokenizer_settings = settings.reader.tokenizer_keys
        self.renamed_types = settings.reader.renamed_types
        self.learns_from_gold = settings.reader.learn_from_gold and not settings.reader.use_gold
        self.most_shards: int | None = None  # Of each split, for a first look at a long text.
        self._given_answers = answers

    @classmethod
    def of(cls, origin: Origin) -> "Experiment":
        """The experiment that a command was given. Its config and its answers are read once."""
        config, answers = origin.complete()
        return cls(Settings.read(config), answers)

    @classmethod
    def from_config(cls, config: Config) -> "Experiment":
        """The experiment of a config that needs nothing added from its files."""
        return cls(Settings.read(config))

    @cached_property
    def supervision(self) -> Supervision:
        """The rules and the label model. Making it runs the rule modules."""
        supervision = build_supervision(self.settings.reader)
        names = [*self.given_paths().values(), supervision.corrections]
        supervision.private_files = [absolute(expand_path(split_part(name)[0])) for name in names if name]
        return supervision

    @cached_property
    def answers(self) -> Answers:
        """The answers in the file of corrections. A line with an unknown type is refused."""
        answers = self._given_answers or self.settings.reader.answers(self.reader.tokenizer)
        _warn_of_stray_answers(answers)
        if entity_types := self.settings.reader.entity_types:
            answers.check_types(entity_types, self.renamed_types, "'{}' is not among the entity types.")
        return answers

    def at_last_milestone(self) -> "Experiment | None":
        """The same without the answers since their last milestone. None if there are none since."""
        earlier = copy.copy(self)
        earlier.answers = AnswersUpToMilestone(self.answers)
        return earlier if len(earlier.answers.current) < len(self.answers.current) else None

    def check_inputs(self) -> None:
        """A bad line or a broken rule module must stop a run before that touches its folder."""
        self.supervision, self.answers.current  # noqa: B018

    def locate(self, shards: Iterable[Sequence[Letters]]) -> Located:
        """Finds the answers in the training text, which is read only if there are any."""
        is_needed = self.answers.current or self.learns_from_gold
        return self.answers.locate(shards if is_needed else [], self.renamed_types)

    def locate_in(self, documents: Iterable[Document]) -> Located:
        groups = by_tokens(documents, _TOKENS_AT_ONCE)
        return self.locate(
            [Letters.of(document, self.learns_from_gold) for document in group] for group in groups
        )

    @property
    def uses_test(self) -> bool:
        """Whether training has any reason to open the test file."""
        return self.settings.evaluate_on_test or "test" in self.settings.vocabulary_splits

    def given_paths(self, with_test: bool = True) -> dict[str, str]:
        """Each split's path as the config spells it."""
        return {split: path for split, path in self.settings.paths.items() if with_test or split != "test"}

    def data_files(self, with_test: bool = True) -> dict[str, Path]:
        files = {}
        for split, path in self.given_paths(with_test).items():
            try:
                files[split] = find_source(path)
            except DataError as error:
                raise ConfigError(str(error), f"{SPLIT_NAMES[split]}_data_path") from None
        return files

    def counted(self, split: str, example: Example) -> Example | None:
        """What the vocabulary may learn from an example. Tags come from the training split alone."""
        if split == "train":
            return example
        return Example(example.tokens) if split in self.settings.vocabulary_splits else None

    def reader_of(self, split: str) -> DatasetReader:
        return self.reader if split == "train" else self.validation_reader

    def shards(self, split: str) -> Iterator[list[Draft]]:
        return itertools.islice(self.reader_of(split).shards(self.given_paths()[split]), self.most_shards)

    def finish(self, split: str, number: int, drafts: list[Draft]) -> list[Document]:
        """Tokenises one shard, and gives its documents."""
        with filling(number < CACHED_SHARDS):
            documents = with_remembered_tokens(
                drafts, self.reader_of(split).tokenizer, [self.given_paths()[split], number]
            )
        return [with_renamed_gold(document, self.renamed_types) for document in documents]

    def check_is_rereadable(self, split: str) -> None:
        path = find_source(self.given_paths()[split])
        if path.is_fifo():
            raise DataError(
                f"{path} is a pipe, and this run reads its data more than once. Save it as a file."
            )

    def stream(self, split: str, stats: CorpusStats | None = None) -> Iterator[Document]:
        self.check_is_rereadable(split)
        for number, drafts in enumerate(self.shards(split)):
            documents = self.finish(split, number, drafts)
            if stats is not None:
                stats.add(documents, (draft.format for draft in drafts))
            yield from documents

    def needs_labelling(self) -> bool:
        """Whether a label model is to be fitted: one is asked for, or there are votes and no posteriors."""
        if self.supervision.use_gold:
            return False
        if self.supervision.asks_for_labelling:
            return True
        has_votes = False
        for document in self.stream("train"):
            if document.posterior is not None:
                return False
            has_votes |= bool(document.tag_votes)
        return has_votes

    def check_data(self, with_test: bool) -> None:
        """Gives the warnings that labelling would give, for a run that does not label."""

        def texts(split: str, path: str) -> Iterator[tuple[str, str]]:
            stats = CorpusStats()
            for document in self.stream(split, stats):
                yield from text_digests([document])
            stats.log(path)

        by_split = {split: texts(split, path) for split, path in self.given_paths(with_test).items()}
        for problem in shared_documents(by_split):
            logger.warning("%s", problem)

    def vote_settings(self) -> list[object]:
        """What votes depend on, beside the rules and the text."""
        readers = (self.settings.reader, self.settings.validation_reader)
        tokenizers = (self.reader.tokenizer, self.validation_reader.tokenizer)
        return [
            [reader and reader.voting_keys for reader in readers],
            [tokenizer.identity() for tokenizer in tokenizers if isinstance(tokenizer, SpacyTokenizer)],
        ]


def _warn_of_stray_answers(answers: Answers) -> None:
    if answers.path is not None and not answers.path.exists() and Path(DEFAULT_FILE).exists():
        logger.warning(
            "The %s in the working folder is not read, since the config names %s. If it belongs to this "
            "task, move it there.",
            DEFAULT_FILE,
            answers.path,
        )
