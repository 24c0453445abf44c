"""Groups examples into batches. An epoch's order depends on the seed and the epoch alone."""

from collections.abc import Sequence

import numpy as np

from wiser_ext.core.config.bounds import Count, Index, Weight
from wiser_ext.core.config.registry import Registrable
from wiser_ext.core.errors import ConfigError

# So that one very long text does not pad a whole batch to its length.
_MAX_PADDED_TOKENS = 32_768
# A batch that keeps a processor busy ends before an example that would pad it by this factor.
_FEWEST_TOKENS, _MOST_PADDING = 400, 1.08


class BatchSampler(Registrable):
    def batches(self, lengths: Sequence[int], random: np.random.Generator) -> list[list[int]]:
        """The positions of each batch's examples."""
        raise NotImplementedError


@BatchSampler.register("bucket")
class BucketSampler(BatchSampler):
    """Batches examples of like length, so that little is padded. They are always sorted by tokens."""

    def __init__(
        self,
        batch_size: Count,
        sorting_keys: list[str] | None = None,
        padding_noise: Weight = 0.1,
        drop_last: bool = False,
        shuffle: bool = True,
    ) -> None:
        self.batch_size = batch_size
        self.padding_noise = padding_noise if shuffle else 0.0
        self.drop_last = drop_last
        self.shuffle = shuffle

    def batches(self, lengths: Sequence[int], random: np.random.Generator) -> list[list[int]]:
        noisy = np.array(lengths) * (1 + self.padding_noise * random.uniform(-1, 1, len(lengths)))
        batches = _chunks(np.argsort(noisy, kind="stable").tolist(), self.batch_size, self.drop_last)
        return [batches[i] for i in random.permutation(len(batches))] if self.shuffle else batches


class DataLoader(Registrable):
    """`num_workers` is for AllenNLP's loader. Here batches are made in the training process."""

    default_type = "multiprocess"

    def __init__(
        self,
        batch_size: Count | None = None,
        batch_sampler: BatchSampler | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
        batches_per_epoch: Count | None = None,
        num_workers: Index = 0,
    ) -> None:
        if (batch_size is None) == (batch_sampler is None):
            raise ConfigError("give either 'batch_size' or 'batch_sampler'.")
        if batch_sampler is not None and (shuffle or drop_last):
            raise ConfigError("with a 'batch_sampler', put 'shuffle' and 'drop_last' inside it.")
        self._batch_size = batch_size or 1
        self._sampler = batch_sampler
        self._shuffle = shuffle
        self._drop_last = drop_last
        self._batches_per_epoch = batches_per_epoch

    def epoch(self, lengths: Sequence[int], seed: int, epoch: int) -> list[list[int]]:
        if self._batches_per_epoch is None:
            return self._one_pass(lengths, seed, epoch)
        # Epochs are stretches of one endless run of passes over the data.
        pass_size = len(self._one_pass(lengths, seed, 0))
        number, skipped = divmod(epoch * self._batches_per_epoch, pass_size)
        batches: list[list[int]] = []
        while len(batches) < skipped + self._batches_per_epoch:
            batches += self._one_pass(lengths, seed, number)
            number += 1
        return batches[skipped : skipped + self._batches_per_epoch]

    def evaluation_batches(self, lengths: Sequence[int], spares_padding: bool = False) -> list[list[int]]:
        """Every example once, whatever the settings drop in training, and sorted by length."""
        size = getattr(self._sampler, "batch_size", self._batch_size)
        batches: list[list[int]] = []
        tokens = 0
        for position in np.argsort(lengths, kind="stable").tolist():
            count = len(batches[-1]) if batches else size
            is_wasteful = tokens >= _FEWEST_TOKENS and count * lengths[position] > _MOST_PADDING * tokens
            if count >= min(size, _MAX_PADDED_TOKENS // lengths[position]) or (
                spares_padding and is_wasteful
            ):
                batches.append([])
                tokens = 0
            batches[-1].append(position)
            tokens += lengths[position]
        return batches

    def _one_pass(self, lengths: Sequence[int], seed: int, number: int) -> list[list[int]]:
        random = np.random.default_rng([seed, number])
        if self._sampler is not None:
            batches = self._sampler.batches(lengths, random)
        else:
            order = random.permutation(len(lengths)).tolist() if self._shuffle else list(range(len(lengths)))
            batches = _chunks(order, self._batch_size, self._drop_last)
        if not batches:
            raise ConfigError(
                f"'drop_last' leaves no batch of the {len(lengths)} examples. Remove it.", "data_loader"
            )
        return batches


DataLoader.register("multiprocess")(DataLoader)


def _chunks(order: list[int], size: int, drop_last: bool) -> list[list[int]]:
    end = len(order) - len(order) % size if drop_last else len(order)
    return [order[start : start + size] for start in range(0, end, size)]
