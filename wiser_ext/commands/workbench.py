"""The commands for writing rules: init, check, explain, suggest and report."""

import json
import re
import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from wiser_ext.commands import display, options
from wiser_ext.core.errors import WiserError

app = typer.Typer()

Folder = Annotated[
    Path, Argument(metavar="DIR", help="A task, or the folder of `wiser label` or `wiser train`.")
]


@app.command()
def init(
    train: Annotated[str, Option(metavar="FILE", help="Your text: a file or a folder.")],
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where to write.")] = Path(),
    types: Annotated[
        list[str] | None, Option(metavar="NAMES", help="The entity types, as in Drug,Condition.")
    ] = None,
    example: Annotated[
        list[str] | None,
        Option(
            metavar="TYPE=TERMS",
            help="As in Drug=aspirin,insulin. It finds more terms like them.",
        ),
    ] = None,
    terms: Annotated[
        str | None, Option(metavar="FILE", help="Such examples, as a table of terms and types.")
    ] = None,
    describe: Annotated[list[str] | None, Option(metavar="TYPE=TEXT", help="For --llm or --gliner.")] = None,
    llm: Annotated[str | None, Option(metavar="MODEL", help="A language model that is to vote.")] = None,
    base_url: Annotated[str | None, Option(metavar="URL", help="Its OpenAI-compatible endpoint.")] = None,
    gliner: Annotated[str | None, Option(metavar="MODEL", help="A GLiNER model that is to vote.")] = None,
    votes: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Labels or predictions that may be wrong, as one more voter."),
    ] = None,
    dev: Annotated[str | None, Option(metavar="FILE", help="Documents with gold, if you have any.")] = None,
    text_column: Annotated[str | None, Option(metavar="NAME", help="Of a CSV or TSV file.")] = None,
    format: options.Format = None,
    language: Annotated[
        str | None, Option(metavar="CODE", help="Such as de. The default is to detect it.")
    ] = None,
) -> None:
    """Start a task on your own text. Types, example terms and a model that votes are optional."""
    from wiser_ext.workflows.warm_up import compile_in_background

    compile_in_background()
    from wiser_ext.workflows import init as starter

    _, rules, *grown = starter.init(
        folder,
        train,
        types or [],
        examples=_examples(example or [], terms, types or []),
        descriptions=dict(options.by_type(one, "--describe") for one in describe or []),
        llm=llm,
        base_url=base_url,
        gliner=gliner,
        votes=votes or [],
        dev=dev,
        language=language,
        format=f"table:text_column={text_column}" if text_column else format,
    )
    name = shlex.quote(str(folder))
    if grown or llm or gliner:
        task = f"Delete the wrong lines of {grown[0]}" if grown else f"Read {rules}"
        print(f"{task}, and then run:\n  wiser label {name}")
    elif votes:
        print(f"To learn how far to trust those labels, answer some sentences:\n  wiser review {name}")
    else:
        print(
            f"Terms that you know can go into {rules}, now or later. To mark entities, "
            f"run:\n  wiser review {name}"
        )


def _examples(given: list[str], file: str | None, types: list[str]) -> dict[str, list[str]]:
    from wiser_ext.documents.terms.term_lists import read_terms

    examples: dict[str, list[str]] = {}
    for name, listed in (options.by_type(one, "--example") for one in given):
        # A comma between digits belongs to a name, as in 1,2-DMH.
        terms = re.split(r";|(?<!\d),|,(?!\d)", listed)
        examples.setdefault(name, []).extend(filter(None, map(str.strip, terms)))
    only_type = types[0] if len(types) == 1 and "," not in types[0] else None
    if file:
        for text, label in read_terms(file):
            if not (name := label or only_type or ""):
                raise WiserError(
                    f"{file} gives '{text}' no type. Add a column 'type', or name one with --types."
                )
            examples.setdefault(name, []).append(text)
    if file and not examples:
        raise WiserError(f"{file} holds no term. Add some, one on each line.")
    return examples


@app.command()
def check(
    config: options.ConfigFile,
    overrides: options.Overrides = "",
    strict: Annotated[bool, Option("--strict", help="Fail if there is a warning.")] = False,
    include_package: options.Packages = None,
) -> None:
    """Look for shared documents, silent rules, unreachable gold and leaking dictionaries."""
    from wiser_ext.core.paths import private_scratch
    from wiser_ext.taggers.training.labelling import label_for_training
    from wiser_ext.tasks.experiment import Experiment
    from wiser_ext.tasks.run import Run
    from wiser_ext.tasks.task import Origin

    options.include(include_package)
    experiment = Experiment.from_config(Origin.of(config, overrides).load())
    with private_scratch() as folder:
        if label_for_training(experiment, Run(folder), with_test=True) is None:
            experiment.check_data(with_test=True)
    print(f"Warnings: {len(display.WARN_ONCE.warnings)}.")
    raise typer.Exit(int(strict and bool(display.WARN_ONCE.warnings)))


@app.command()
def explain(
    run: Folder,
    text: Annotated[str | None, Argument(metavar="[TEXT]", help="The span's words.")] = None,
    document: Annotated[
        str | None, Option(metavar="ID", help="The default is the first that has them.")
    ] = None,
    tokens: Annotated[
        tuple[int, int] | None,
        Option(metavar="START END", help="The span's position, in place of its words."),
    ] = None,
    include_package: options.Packages = None,
) -> None:
    """Show why the labels have a span or lack it, and how much each rule moved its probability."""
    from wiser_ext.workflows import workbench

    span = tokens or text
    if span is None or (tokens and document is None):
        raise WiserError("Give the span's words, or else --document and --tokens.")
    options.include(include_package)
    explanation = workbench.explain(run, span, document)
    start, end, label = explanation.span
    print(f"Document {explanation.document_id}, tokens {start} to {end}")
    print(f"P({explanation.text!r} is one {label}) = {explanation.probability:.3f}")
    print(f"The labels {'have' if explanation.is_labelled else 'lack'} it. {explanation.reason}")
    rows = [
        (influence.rule, influence.votes, f"{influence.change:+.3f}", f"{influence.alone:.3f}")
        for influence in explanation.influences
    ]
    if rows:
        display.print_table(["Rule", "Votes here", "Moved it by", "Alone"], rows, text_columns=2)
    else:
        print("No rule votes on it or beside it.")


@app.command()
def suggest(
    run: Folder,
    output_file: options.OutputFile = None,
    limit: Annotated[int, Option(min=1, metavar="N", help="The most terms to give.")] = 100,
    force: options.Replace = False,
    include_package: options.Packages = None,
) -> None:
    """List terms that no rule covers, best first. The output file loads as a dictionary."""
    from wiser_ext.workflows import workbench

    options.include(include_package)
    found = workbench.suggest(run, output_file, limit, force=force)
    if output_file is not None:
        print(
            f"{len(found)} terms are in {output_file}. Delete the lines that are wrong, and use it as a "
            "dictionary."
        )
    elif sys.stdout.isatty():
        rows = ([one.text, one.type, one.examples[0], str(one.count), f"{one.score:.2f}"] for one in found)
        display.print_table(["Term", "Type", "Example", "Uses", "Score"], rows, text_columns=3)
    else:
        sys.stdout.writelines(json.dumps(asdict(one)) + "\n" for one in found)


@app.command()
def review(
    run: Folder,
    corrections: Annotated[
        str | None,
        Option(metavar="FILE", help="The file that answers are added to. The default is the config's."),
    ] = None,
    oracle: Annotated[
        str | None, Option(metavar="GOLD", help="Use no browser: this file's gold answers in your place.")
    ] = None,
    budget: Annotated[
        int | None, Option(min=1, metavar="N", help="How many sentences the oracle answers.")
    ] = None,
    minutes: Annotated[
        float | None,
        Option(metavar="M", help="In place of --budget: for how many simulated minutes the oracle answers."),
    ] = None,
    annotator: Annotated[
        str | None, Option(metavar="NAME", help="Your name, if others answer in this task too.")
    ] = None,
    seed: Annotated[int, Option(help="Of the random choice of sentences.")] = 0,
    host: options.Host = "127.0.0.1",
    port: options.Port = 8765,
    allowed_hosts: options.AllowedHosts = None,
    include_package: options.Packages = None,
) -> None:
    """Mark and correct sentences in a browser, while a model learns from each answer."""
    options.include(include_package)
    if oracle is None and (budget, minutes) != (None, None):
        raise WiserError("--budget and --minutes go with --oracle. Give that too, or leave them out.")
    if oracle is not None:
        from wiser_ext.workflows.reviewing.oracle import simulate_review

        path = simulate_review(run, oracle, budget, corrections, seed, annotator=annotator, minutes=minutes)
        added = (
            f"{budget} simulated corrections" if budget else f"the answers of {minutes:g} simulated minutes"
        )
        print(f"Added {added} to {path}.")
    else:
        from wiser_ext.workflows.review import review as review_in_browser

        review_in_browser(
            run,
            corrections,
            host=host,
            port=port,
            seed=seed,
            allowed_hosts=allowed_hosts or (),
            annotator=annotator,
        )


@app.command()
def report(run: Folder, include_package: options.Packages = None) -> None:
    """Write DIR/report.html: the rules, plots, suggested terms and documents."""
    from wiser_ext.workflows import workbench

    options.include(include_package)
    print(workbench.report(run))
