"""Writes a transformer softmax tagger as a Hugging Face model for token classification."""

import copy
import logging
from pathlib import Path

from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath
from wiser_ext.core.storage import new_folder
from wiser_ext.data.output_guard import check_output
from wiser_ext.encoders.pretrained import quiet_transformers
from wiser_ext.models.softmax_tagger import SoftmaxTagger
from wiser_ext.tagging.archive import find_archive
from wiser_ext.tagging.loading import load_tagger

logger = logging.getLogger(__name__)


def export(archive: StrPath, folder: StrPath) -> None:
    """Writes a transformer softmax tagger as a Hugging Face model. `transformers.pipeline` runs the result,
    with `aggregation_strategy="first"`.

    Args:
        archive: A `model.tar.gz`, or the folder of a run.
        folder: A new folder.

    Examples:
        >>> export("runs/bert/model.tar.gz", "exported")
    """
    check_output(folder, [find_archive(archive)])
    with new_folder(Path(folder)) as target:
        _write(archive, target)


def _write(archive: StrPath, target: Path) -> None:
    model = load_tagger(archive).model
    if not isinstance(model, SoftmaxTagger) or (embedder := model.only_transformer()) is None:
        raise WiserError(
            "Only a softmax_tagger straight on the last layer of one transformer can be exported, "
            "as in configs/parts/softmax.libsonnet. Use other taggers through the spaCy component."
        )
    for differs, cause in (
        (not embedder.takes_first_piece, "averages the pieces of a word (sub_token_mode 'avg')"),
        (model.is_constrained, "uses constrained decoding"),
        (model.tag_set.marks_ends, "marks the ends of entities, which the pipeline does not group by"),
    ):
        if differs:
            logger.warning("The tagger %s, so the pipeline's spans may differ from its own.", cause)

    transformer, tokenizer = embedder.transformer_and_tokenizer()
    config = copy.deepcopy(transformer.config)
    config.id2label, config.label2id = dict(enumerate(model.tag_set.tags)), dict(model.tag_set.index)
    config.name_or_path = ""
    with quiet_transformers(str(archive)) as transformers:
        exported = transformers.AutoModelForTokenClassification.from_config(config)
        head = {
            name
            for name, _ in exported.named_parameters()
            if not name.startswith(exported.base_model_prefix + ".")
        }
        if head != {"classifier.weight", "classifier.bias"}:
            raise WiserError(
                f"In transformers, a {config.model_type} tagger has more than one layer on top, "
                "so ours does not fit. Use the spaCy component."
            )
        exported.base_model.load_state_dict(transformer.state_dict())
        exported.classifier.load_state_dict(model.tag_projection_layer.state_dict())
        for part in (exported, tokenizer):
            part.save_pretrained(target)
        if hasattr(tokenizer, "add_prefix_space"):
            # The tagger has seen every word after a space, which byte-level pieces tell apart.
            spaced = transformers.AutoTokenizer.from_pretrained(target, add_prefix_space=True)
            spaced.save_pretrained(target)
