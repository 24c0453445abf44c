"""Fits a recipe's steps, batches and depth to the amount of gold and to the device."""

import copy
import logging
import math

from wiser_ext.core.config.loading import Config
from wiser_ext.core.config.sections import transformer_sections

logger = logging.getLogger(__name__)

MUCH_GOLD = 2000  # Sentences. With fewer, the upper layers are not worth their time on a CPU.
_USUAL_DEPTH, _FULL_DEPTH = 8, 12


def gold_batch_size(sentences: int) -> int:
    """Few sentences need more steps."""
    return 8 if sentences < MUCH_GOLD else 16 if sentences < 10 * MUCH_GOLD else 32


def scaled(config: Config, gold: int, is_all_gold: bool, device_type: str) -> Config:
    """By `model.auto_scale`. Batches only shrink, since a larger one may not fit in memory."""
    config = copy.deepcopy(config)
    wanted, loader = config["model"].get("auto_scale") or [], config["data_loader"]
    if "depth" in wanted and (gold >= MUCH_GOLD or device_type != "cpu"):
        for _, section in transformer_sections(config):
            settings = section.get("transformer_kwargs") or {}
            if settings.get("num_hidden_layers") == _USUAL_DEPTH and section.get("train_parameters", True):
                logger.info("Up to %d of the encoder's layers are used.", _FULL_DEPTH)
                settings["num_hidden_layers"] = _FULL_DEPTH
    sampler = loader.get("batch_sampler") or loader
    if "steps" in wanted and is_all_gold and loader.get("batches_per_epoch") and "batch_size" in sampler:
        sentences = max(int(loader["batches_per_epoch"]) * int(sampler["batch_size"]), gold)
        sampler["batch_size"] = min(int(sampler["batch_size"]), gold_batch_size(gold))
        loader["batches_per_epoch"] = math.ceil(sentences / sampler["batch_size"])
    return config
