"""The `wiser` command. Each subcommand imports what it needs, so that `--help` is quick."""

import io
import json
import logging
import os
import sys
from pathlib import Path
from typing import Annotated, Any, cast

import typer
from typer import Argument, Option
from typer.core import TyperGroup

from wiser_ext.commands import checking, display, options, redaction, schema, teams, workbench
from wiser_ext.core.errors import WiserError
from wiser_ext.core.memory import collect_seldom, keep_few_kernels
from wiser_ext.core.progress import hide_progress
from wiser_ext.core.version import VERSION


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except SystemExit as stop:  # Its status may be 0, which would pass for success.
            raise WiserError(
                f"The run did not finish: some code of yours called sys.exit({stop.code!r})."
            ) from stop


app = typer.Typer(
    cls=_Commands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


app.add_typer(workbench.app)
app.add_typer(schema.app)
app.add_typer(teams.app)
app.add_typer(checking.app)
app.add_typer(redaction.app)
setup = typer.Typer(no_args_is_help=True, help="Install optional parts.")
app.add_typer(setup, name="setup")
data = typer.Typer(no_args_is_help=True, help="Get corpora.")
app.add_typer(data, name="data")
cache = typer.Typer(no_args_is_help=True, help="Look at the cache, or clear it.")
app.add_typer(cache, name="cache")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The locale may know no more than ASCII.
    display.log_to_terminal()
    collect_seldom()
    try:
        app()
    except (WiserError, OSError, MemoryError) as error:
        if os.environ.get("WISER_DEBUG"):
            raise
        sys.exit(f"Error: {display.explained(error)}")


@app.callback(invoke_without_command=True)
def wiser(version: Annotated[bool, Option("--version", help="Print the version.")] = False) -> None:
    """Train sequence taggers from noisy rules instead of labels."""
    if version:
        print(VERSION)
        raise typer.Exit


@app.command()
def demo(serialization_dir: options.RunFolder = Path("runs/demo"), force: options.Force = False) -> None:
    """Run the whole job on the bundled sample, with no download."""
    from wiser_ext.workflows.demo import run_demo

    result = run_demo(serialization_dir, force)
    print("\nScores on the held-out part of the sample, which is model-labelled (clean track):")
    display.print_scores(
        [
            row
            for name, metrics in result.metrics.items()
            for row in display.score_rows(name, metrics, ["test"])
        ]
    )
    print("Held-out sentences, with the tagger's spans and confidences:\n")
    for document in result.examples:
        spans = zip(document.predicted_spans or [], document.predicted_confidences, strict=True)
        notes = [
            (*document.character_range(span), f"{span.label} {confidence:.2f}") for span, confidence in spans
        ]
        display.print_tagged(document.text, notes)
    print(f"\nTag your own text: wiser predict {serialization_dir / 'model.tar.gz'} FILE")


@app.command()
def label(
    config: Annotated[
        str | None, Argument(metavar="[CONFIG]", help="A task's folder, or a jsonnet experiment.")
    ] = None,
    serialization_dir: options.TaskRunFolder = None,
    train: Annotated[str | None, Option(metavar="FILE", help="The documents to fit on.")] = None,
    dev: Annotated[str | None, Option(metavar="FILE", help="More documents to label and score.")] = None,
    test: Annotated[str | None, Option(metavar="FILE", help="More documents to label and score.")] = None,
    rules: Annotated[
        list[str] | None, Option(metavar="MODULE", help="A rule file or module. Repeatable.")
    ] = None,
    label_model: Annotated[str | None, Option(metavar="NAME", help="The default is adaptive_hmm.")] = None,
    corrections: options.Corrections = None,
    format: options.Format = None,
    overrides: options.Overrides = "",
    force: options.Force = False,
    recover: options.Recover = False,
    workers: options.Workers = 1,
    scheduler: options.Scheduler = None,
    shard_size: options.ShardSize = None,
    include_package: options.Packages = None,
) -> None:
    """Apply the rules, fit the label model, and write posterior datasets. Options override the config."""
    from wiser_ext.core.config.loading import parsed_overrides
    from wiser_ext.core.parallel.pool import Workers
    from wiser_ext.documents.readers.base import format_section
    from wiser_ext.tasks.task import Origin
    from wiser_ext.workflows import label as labelling

    if config is None and train is None:
        raise WiserError("Give a config, or the training file with --train.")
    options.include(include_package)
    flags: dict[str, Any] = {
        "train_data_path": train,
        "validation_data_path": dev,
        "test_data_path": test,
        **{
            f"dataset_reader.{key}": value
            for key, value in (format_section(format) if format else {}).items()
        },
        "dataset_reader.shard_size": shard_size,
        "dataset_reader.rules": rules or None,
        "dataset_reader.label_model": label_model and {"type": label_model},
    }
    given = {key: flag for key, flag in flags.items() if flag is not None} | parsed_overrides(overrides)
    origin = Origin.of(config or {"dataset_reader": {}}, given, corrections)
    folder = origin.folder_for(serialization_dir, "label")
    metrics, rule_rows, changes = labelling.label_and_compare(
        origin, folder, force, Workers(workers, scheduler), recover
    )
    display.print_rules(rule_rows)
    if changes is not None:
        print("Since the last run:", *(changes or ["Nothing has changed."]), sep="\n  ")
    display.print_scores(
        display.score_rows(metrics["label_model"], metrics, ["training", "validation", "test"])
    )
    display.print_estimate(metrics)
    print(f"The posterior datasets and the label model are in {folder}.")


@app.command()
def train(
    config: options.ConfigFile,
    serialization_dir: options.TaskRunFolder = None,
    overrides: options.Overrides = "",
    corrections: options.Corrections = None,
    recover: options.Recover = False,
    force: options.Force = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Stop before the first epoch.")] = False,
    file_friendly_logging: options.PlainLog = False,
    workers: options.Workers = 1,
    scheduler: options.Scheduler = None,
    include_package: options.Packages = None,
) -> None:
    """Run an experiment, from its rules to model.tar.gz."""
    from wiser_ext.workflows import train as training

    options.include(include_package)
    is_primary = training.ProcessGroup.launched().is_primary
    if file_friendly_logging or not is_primary:
        hide_progress()
    if not is_primary:
        logging.getLogger("wiser_ext").setLevel(logging.ERROR)
    metrics = training.train(
        config,
        serialization_dir,
        overrides,
        recover,
        force,
        dry_run,
        corrections=corrections,
        workers=workers,
        scheduler=scheduler,
    )
    if is_primary:
        display.print_scores(display.score_rows("tagger", metrics, ["best_validation", "test"]))
        display.print_estimate(metrics)


@app.command()
def evaluate(
    archive: options.Archive,
    input_file: options.InputFile,
    output_file: options.OutputFile = None,
    format: options.Format = None,
    overrides: options.Overrides = "",
    cuda_device: options.CudaDevice = -1,
    batch_size: options.BatchSize = None,
    weights_file: options.WeightsFile = None,
    trust_rules: options.TrustRules = False,
    without_rules: options.WithoutRules = False,
    given_spans: options.GivenSpans = False,
    force: options.Replace = False,
    strict: Annotated[bool, Option("--strict", help="Ill-formed tags give no entity.")] = False,
    errors: Annotated[
        Path | None, Option(metavar="FILE", help="List every error in context: .html, .csv, .tsv or .xlsx.")
    ] = None,
    include_package: options.Packages = None,
) -> None:
    """Score a model on a file with gold, overall and by type."""
    from wiser_ext.taggers.inference.loading import load_tagger
    from wiser_ext.workflows import evaluate as evaluation

    options.include(include_package)
    tagger = load_tagger(
        archive,
        cuda_device,
        overrides,
        batch_size,
        weights_file,
        trust_rules=trust_rules,
        without_rules=without_rules,
        given_spans=given_spans,
    )
    metrics = evaluation.evaluate(
        tagger, input_file, output_file, format, strict=strict, errors=errors, force=force
    )
    display.print_types(metrics)
    print(json.dumps(metrics, indent=2))


@app.command()
def predict(
    archive: options.Archive,
    input_file: options.InputFile,
    output_file: options.OutputFile = None,
    format: options.Format = None,
    rows: Annotated[
        str, Option(metavar="entities|documents", help="With documents, write a table with a row for each.")
    ] = "entities",
    marginals: Annotated[bool, Option("--marginals", help="Add each token's probabilities.")] = False,
    overrides: options.Overrides = "",
    cuda_device: options.CudaDevice = -1,
    batch_size: options.BatchSize = None,
    weights_file: options.WeightsFile = None,
    trust_rules: options.TrustRules = False,
    without_rules: options.WithoutRules = False,
    given_spans: options.GivenSpans = False,
    force: options.Replace = False,
    workers: options.Workers = 1,
    scheduler: options.Scheduler = None,
    shard_size: options.ShardSize = None,
    include_package: options.Packages = None,
) -> None:
    """Tag a file. Without --output-file, the JSONL records are printed."""
    from wiser_ext.workflows.predict import predict_file

    keep_few_kernels()
    options.include(include_package)
    predict_file(
        archive,
        input_file,
        output_file,
        format=format,
        rows=rows,
        marginals=marginals,
        workers=workers,
        scheduler=scheduler,
        shard_size=shard_size,
        cuda_device=cuda_device,
        overrides=overrides,
        batch_size=batch_size,
        weights_file=weights_file,
        trust_rules=trust_rules,
        without_rules=without_rules,
        given_spans=given_spans,
        force=force,
    )


@app.command()
def distil(
    archive: options.Archive,
    text: Annotated[str, Option(metavar="PATH", help="Unlabelled text: a file or folder in any format.")],
    serialization_dir: options.TaskRunFolder = None,
    size: Annotated[
        str, Option(help="quick, or close for a slower one that is nearer its teacher.")
    ] = "quick",
    corrections: options.Corrections = None,
    format: options.Format = None,
    cuda_device: options.CudaDevice = -1,
    trust_rules: options.TrustRules = False,
    without_rules: options.WithoutRules = False,
    force: Annotated[bool, Option("--force", "-f", help="Repeat every step.")] = False,
    include_package: options.Packages = None,
) -> None:
    """Train a small tagger on what a model finds in your text."""
    from wiser_ext.workflows import distil as distilling

    options.include(include_package)
    metrics = distilling.distil(
        archive,
        text,
        serialization_dir,
        size=size,
        corrections=corrections,
        format=format,
        force=force,
        cuda_device=cuda_device,
        trust_rules=trust_rules,
        without_rules=without_rules,
    )
    print(
        f"The student tags {metrics['words_per_second']:,} words a second, and its size is "
        f"{metrics['megabytes']} MB. Its agreement with the teacher is F1 {100 * metrics['agreement']:.1f}, "
        "on "
        f"{metrics['held_out_spans']:,} spans of {metrics['held_out_sentences']:,} sentences that it did not "
        "train on."
    )


@app.command()
def serve(
    archive: options.Archive,
    host: options.Host = "127.0.0.1",
    port: options.Port = 8000,
    cuda_device: options.CudaDevice = -1,
    trust_rules: options.TrustRules = False,
    without_rules: options.WithoutRules = False,
    allowed_hosts: options.AllowedHosts = None,
    include_package: options.Packages = None,
) -> None:
    """Tag over HTTP. If $WISER_TOKEN is set, callers need it as a bearer token."""
    from wiser_ext.workflows.web import server

    options.include(include_package)
    server.serve(
        archive,
        host=host,
        port=port,
        cuda_device=cuda_device,
        trust_rules=trust_rules,
        without_rules=without_rules,
        allowed_hosts=allowed_hosts or (),
    )


@app.command()
def convert(
    input_file: Annotated[
        str,
        Argument(
            metavar="FILE",
            help="A file or folder in any readable format, - for standard input, or a task's folder.",
        ),
    ],
    output_file: Annotated[
        Path, Argument(metavar="OUT", help="Its ending names the format, unless --to does.")
    ],
    format: options.Format = None,
    to: Annotated[
        str | None,
        Option(
            metavar="FORMAT",
            help="jsonl, json, parquet, conll, pubtator, spacy, brat, prodigy, label_studio, csv, "
            "tsv or xlsx.",
        ),
    ] = None,
    scheme: Annotated[str, Option(help="Of CoNLL's tags: IO, IOB1, BIO, BIOES or BILUO.")] = "BIO",
    spans: Annotated[
        str | None,
        Option(
            metavar="WHICH", help="gold or predicted, for a format with one set. The default is the gold."
        ),
    ] = None,
    marginals: Annotated[
        bool, Option("--marginals", help="Keep the pairwise marginals in JSON, beside the unary ones.")
    ] = False,
    text_column: Annotated[str | None, Option(metavar="NAME", help="Of a CSV or TSV file.")] = None,
    force: options.Replace = False,
    include_package: options.Packages = None,
) -> None:
    """Write a file of any readable format in another, or a task's finished documents as gold."""
    from wiser_ext.workflows import convert as conversion

    options.include(include_package)
    count = conversion.convert(
        input_file,
        output_file,
        format=f"table:text_column={text_column}" if text_column else format,
        to=to,
        scheme=cast(Any, scheme.upper()),
        spans=cast(Any, spans and spans.lower()),
        marginals=marginals,
        force=force,
    )
    print(f"Wrote {count} documents to {output_file}.")


@app.command()
def export(
    archive: options.Archive,
    folder: Annotated[Path, Argument(metavar="DIR", help="A new folder.")],
    to: Annotated[
        str, Option(metavar="RUNTIME", help="transformers, or onnx for any tagger.")
    ] = "transformers",
    int8: Annotated[
        bool, Option("--int8", help="Store ONNX's weights in 8 bits, if few spans change.")
    ] = False,
    text: Annotated[
        str | None,
        Option(metavar="FILE", help="What to compare on. The default is the run's dev and training text."),
    ] = None,
    trust_rules: options.TrustRules = False,
    without_rules: options.WithoutRules = False,
    include_package: options.Packages = None,
) -> None:
    """Write a tagger for transformers.pipeline, or for ONNX Runtime."""
    from wiser_ext.workflows import export as exporting

    options.include(include_package)
    exporting.export(
        archive,
        folder,
        to=cast(Any, to.lower()),
        int8=int8,
        text=text,
        trust_rules=trust_rules,
        without_rules=without_rules,
    )
    print(f"The model is in {folder}.")


@app.command()
def reproduce(
    tables: Annotated[
        list[str] | None,
        Argument(
            metavar="[TABLE]...",
            help="1 to 5, leak, votes, ablation, concepts, audit, best, budget, examples, learner, "
            "good-rules, old-labels, redaction, structure, minutes, suite or prior-knowledge. "
            "The default is all.",
        ),
    ] = None,
    serialization_dir: options.RunFolder = Path("runs/reproduce"),
    profile: Annotated[str, Option(help="cpu, or paper for the paper's own budget.")] = "cpu",
    overrides: options.Overrides = "",
) -> None:
    """Run the experiments behind a table of the docs. Finished runs are skipped."""
    from wiser_ext.workflows.reproduce import catalogue

    for table in catalogue.reproduce(tables, serialization_dir, overrides, profile):
        print(table.markdown(), flush=True)
    print(f"The tables and plots are in {serialization_dir}.")


@cache.command()
def info() -> None:
    """Show where the cache is, and how full."""
    from wiser_ext.core.cache import open_store, size_limit
    from wiser_ext.core.paths import cache_root

    used = open_store().volume()
    print(f"{cache_root()} holds {used / 1e9:.2f} of {size_limit() / 1e9:g} GB.")


@cache.command()
def clear() -> None:
    """Delete all that is cached. It is computed again when needed. A language model's answers are kept."""
    from wiser_ext.core.cache import open_store
    from wiser_ext.core.config.earlier_formats import remove_earlier_cache

    open_store().clear(retry=True)
    remove_earlier_cache()
    info()


@data.command()
def fetch(
    name: Annotated[
        str,
        Argument(
            help="ncbi-disease, bc5cdr, dictionaries, wrench or ewt-srl. "
            "laptop-review, ontonotes, umls, votes and wiki-actors say how to get them."
        ),
    ],
    mirror: Annotated[
        str | None, Option(metavar="URL", help="Get https://HOST/PATH from URL/HOST/PATH instead.")
    ] = None,
    verify: Annotated[bool, Option(help="Compare each file with its checksum.")] = True,
) -> None:
    """Download a corpus to $WISER_DATA. An interrupted download goes on where it stopped."""
    from wiser_ext.core.paths import data_root
    from wiser_ext.documents.corpora import fetch as fetching

    for path in fetching.fetch(name, data_root(), mirror, verify):
        print(path)


@setup.command()
def allennlp() -> None:
    """Install the real AllenNLP 2.10.1 into this environment, so that `allennlp train` works."""
    from wiser_ext.integrations.allennlp.install import install_allennlp

    print(f"{install_allennlp()} is ready. Pass it --include-package wiser_ext.")
