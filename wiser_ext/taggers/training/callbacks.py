"""What runs after each epoch."""

from pathlib import Path
from typing import Any

from wiser_ext.core.config.bounds import Count
from wiser_ext.core.config.registry import Registrable
from wiser_ext.core.errors import ConfigError
from wiser_ext.core.manifest import adopt

_EVENT_FILES = "log/*/events.out.tfevents.*"


class TrainerCallback(Registrable):
    def on_epoch(self, folder: Path, metrics: dict[str, Any]) -> None:
        raise NotImplementedError


@TrainerCallback.register("tensorboard")
class TensorBoard(TrainerCallback):
    """Writes each epoch's metrics under `log/`. The settings are for AllenNLP's finer logging."""

    def __init__(
        self,
        summary_interval: Count = 100,
        should_log_parameter_statistics: bool = False,
        should_log_learning_rate: bool = False,
    ) -> None:
        try:
            from tensorboardX import SummaryWriter
        except ImportError:
            raise ConfigError("it needs a package. Run: pip install tensorboardX") from None
        self._open_writer = SummaryWriter

    def on_epoch(self, folder: Path, metrics: dict[str, Any]) -> None:
        before = set(folder.glob(_EVENT_FILES))
        for prefix, subfolder in (("training_", "train"), ("validation_", "validation")):
            with self._open_writer(str(folder / "log" / subfolder)) as writer:
                for name, value in metrics.items():
                    if name.startswith(prefix) and isinstance(value, float):
                        writer.add_scalar(name.removeprefix(prefix), value, metrics["epoch"])
        adopt(set(folder.glob(_EVENT_FILES)) - before)
