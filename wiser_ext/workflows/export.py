"""Writes a tagger for other runtimes: Hugging Face's transformers, or ONNX."""

import copy
import logging
from pathlib import Path
from typing import Any, Literal

from wiser_ext.core.config.loading import Config
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath, expand_path
from wiser_ext.core.storage import new_folder, write_json
from wiser_ext.documents.encoders.pretrained import quiet_transformers
from wiser_ext.documents.encoders.word_pieces import gives_offsets
from wiser_ext.documents.output_guard import check_output
from wiser_ext.documents.readers.sections import tagging_section
from wiser_ext.documents.readers.source import split_part
from wiser_ext.documents.terms.concepts import CONCEPTS_FILE
from wiser_ext.documents.values.declared import VALUES_FILE
from wiser_ext.taggers.archives.archive import find_archive
from wiser_ext.taggers.archives.packing import reader_section, with_copies
from wiser_ext.taggers.archives.readable import announce_readable
from wiser_ext.taggers.exports.onnx_export import export_onnx, require_onnx
from wiser_ext.taggers.exports.student_graph import export_student
from wiser_ext.taggers.inference.loading import model_path, value_types_of_run
from wiser_ext.taggers.inference.network_tagger import Tagger, load_archive
from wiser_ext.taggers.inference.other_taggers import READER_FILE
from wiser_ext.taggers.inference.student_tagger import StudentTagger
from wiser_ext.taggers.networks.model import Model
from wiser_ext.taggers.networks.softmax_tagger import SoftmaxTagger
from wiser_ext.taggers.students.student import is_student
from wiser_ext.tasks.run import LABELS, Run

logger = logging.getLogger(__name__)


def export(
    archive: StrPath,
    folder: StrPath,
    *,
    to: Literal["transformers", "onnx"] = "transformers",
    int8: bool = False,
    text: StrPath | None = None,
    trust_rules: bool = False,
    without_rules: bool = False,
) -> None:
    """Writes a tagger for another runtime. `load_tagger` opens the result too.

    Args:
        archive: A `model.tar.gz`, or the folder of a run.
        folder: A new folder.
        to: "onnx" takes any tagger. "transformers" takes a softmax tagger on one transformer, which
            `transformers.pipeline` then runs with `aggregation_strategy="first"`.
        int8: Store ONNX's weights in 8 bits, unless that changes many spans.
        text: What the ONNX model is compared with the original on. The default is the run's dev and
            training text.
        trust_rules: Let the archive's Python rules run in that comparison. The export holds them too.
        without_rules: Leave out the rules that the tagger was scored with.

    Examples:
        >>> export("runs/bert/model.tar.gz", "exported")
        >>> export("runs/demo", "exported-onnx", to="onnx")
        >>> load_tagger("exported-onnx").tag("She takes aspirin for pain.").predicted_spans[0]
        Span(start=2, end=3, label='Drug')
    """
    if to not in ("transformers", "onnx") or (int8 and to != "onnx"):
        raise WiserError("Export --to transformers or --to onnx. --int8 goes with onnx.")
    check_output(folder, [find_archive(archive), text])
    if to == "onnx":
        require_onnx()
    with new_folder(Path(folder)) as target:
        todays_values = value_types_of_run(model_path(archive))
        if todays_values:
            todays_values.save(target / VALUES_FILE)
        if is_student(find_archive(archive)):
            if to != "onnx" or int8:
                raise WiserError(
                    "A student is exported with --to onnx, and is too small to gain from --int8."
                )
            export_student(StudentTagger(find_archive(archive)), target)
            return
        tagger = load_archive(archive, trust_rules=trust_rules, without_rules=without_rules)
        section = _reader_section(tagger, target)
        tagger.held_out().save(target)
        tagger.concepts.save(target / CONCEPTS_FILE)
        if todays_values is None:
            tagger.value_types.save(target / VALUES_FILE)
        if to == "onnx":
            export_onnx(
                tagger, section, target, [text] if text else _texts_of_run(archive, tagger.config), int8
            )
        else:
            if tagger.structure is not None:
                logger.warning(
                    "A pipeline of transformers gives only flat spans, so inner spans, attributes and "
                    "relations are left out. An export --to onnx keeps them."
                )
            _write(tagger.model, archive, target)
            write_json(target / READER_FILE, section)
        announce_readable(target, tagger.model, section)


def _reader_section(tagger: Tagger, target: Path) -> dict[str, Any]:
    """As the tagger reads new text, and without the user's rules and paths."""
    config = tagger.config
    training = config["dataset_reader"]
    indexers = training.get("token_indexers") if isinstance(training, dict) else None
    section = tagging_section(config) | {"token_indexers": indexers}
    return dict(with_copies(reader_section(section), target, "models"))


def _texts_of_run(archive: StrPath, config: Config) -> list[StrPath]:
    """The dev text comes first, since the tagger has not seen it."""
    run = Run(find_archive(archive).parent)
    labelled = [run.folder / LABELS / f"{split}.parquet" for split in ("dev", "train")]
    names = [(run.config or config).get(key) for key in ("validation_data_path", "train_data_path")]
    return [path for path in labelled if path.exists()] or [
        name for name in names if name and expand_path(split_part(name)[0]).is_file()
    ]


def _write(model: Model, archive: StrPath, target: Path) -> None:
    if not isinstance(model, SoftmaxTagger) or (embedder := model.only_transformer()) is None:
        raise WiserError(
            "Only a softmax_tagger straight on the last layer of one transformer can be exported, "
            "as in configs/parts/softmax.libsonnet. Export other taggers with --to onnx."
        )
    for differs, cause in (
        (not embedder.takes_first_piece, "averages the pieces of a word (sub_token_mode 'avg')"),
        (embedder.reads_running_text, "tells apart the words within a piece (running_text)"),
        (model.is_constrained, "uses constrained decoding"),
        (model.tag_set.marks_ends, "marks the ends of entities, which the pipeline does not group by"),
    ):
        if differs:
            raise WiserError(
                f"The tagger {cause}, so the pipeline would give other spans. Export it with --to onnx."
            )

    transformer, tokenizer = embedder.for_export()
    if not gives_offsets(tokenizer):
        raise WiserError(
            f"The encoder's tokenizer, {type(tokenizer).__name__}, gives no offsets, so the pipeline "
            "could not find words. Serve the archive, or export a distilled student."
        )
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
        exported.classifier.bias.data += model.entity_bias()
        tokenizer.name_or_path = ""
        for part in (exported, tokenizer):
            part.save_pretrained(target)
        if hasattr(tokenizer, "add_prefix_space"):
            # The tagger has seen every word after a space, which byte-level pieces tell apart.
            spaced = transformers.AutoTokenizer.from_pretrained(target, add_prefix_space=True)
            spaced.save_pretrained(target)
