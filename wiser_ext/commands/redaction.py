"""The command that writes redacted copies."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from wiser_ext.commands import options
from wiser_ext.core.errors import WiserError

app = typer.Typer()


@app.command()
def redact(
    model: Annotated[
        str, Argument(metavar="MODEL", help="A model as for predict. A task needs no tagger yet.")
    ],
    path: Annotated[str, Argument(metavar="PATH", help="A file, or a folder of files.")],
    serialization_dir: options.RunFolder,
    recall: Annotated[
        float, Option(metavar="R", help="The share of mentions to hide wholly, in expectation.")
    ] = 0.98,
    with_: Annotated[
        str, Option("--with", metavar="WHAT", help="What stands in their stead: type, mask or surrogate.")
    ] = "type",
    types: Annotated[
        list[str] | None,
        Option(
            "--types",
            "--type",
            metavar="NAMES",
            help="Those to hide, as in Person,Place. The default is all.",
        ),
    ] = None,
    key: Annotated[
        Path | None, Option(metavar="FILE", help="Write the key that undoes the replacements, as JSONL.")
    ] = None,
    held_out: Annotated[
        str | None, Option(metavar="FILE", help="Choose the threshold on this labelled, unseen text.")
    ] = None,
    without_identifiers: Annotated[
        bool,
        Option("--without-identifiers", help="Use no built-in rules for mails, phones, IBANs and cards."),
    ] = False,
    language: Annotated[
        str | None,
        Option(metavar="CODE", help="Of surrogates and phones, as in pt-BR. The default is the model's."),
    ] = None,
    surrogate: Annotated[
        list[str] | None,
        Option(metavar="TYPE=KIND", help="A type's kind of surrogate, as in Party=person. Repeatable."),
    ] = None,
    format: options.Format = None,
    drop: Annotated[
        list[str] | None, Option(metavar="NAME", help="A column or key to leave out. Repeatable.")
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Another column or key to keep, with its entities hidden. Repeatable."),
    ] = None,
    cuda_device: options.CudaDevice = -1,
    trust_rules: options.TrustRules = False,
    without_rules: options.WithoutRules = False,
    force: options.Replace = False,
    include_package: options.Packages = None,
) -> None:
    """Write a copy of each file with its entities hidden, and say what share of them that is."""
    from wiser_ext.workflows import redact as redacting

    options.include(include_package)
    style: Any = with_
    report = redacting.redact(
        model,
        path,
        serialization_dir,
        recall,
        style,
        types=[name.strip() for listed in types or [] for name in listed.split(",")],
        key=key,
        held_out=held_out,
        identifiers=not without_identifiers,
        language=language,
        surrogates=dict(map(_type_and_kind, surrogate or [])),
        format=format,
        drop=drop or [],
        keep=keep or [],
        force=force,
        cuda_device=cuda_device,
        trust_rules=trust_rules,
        without_rules=without_rules,
    )
    print(*report["summary"], sep="\n")
    print(f"The copies are in {serialization_dir}. The report is {report['report']}, and is not for sharing.")
    if key is not None:
        print(f"The key is {key}. Whoever has it can undo the replacements.")


def _type_and_kind(given: str) -> tuple[str, str]:
    name, _, kind = given.rpartition("=")
    if not name:
        raise WiserError(f"--surrogate takes a type and a kind, as in Party=person; got '{given}'.")
    return name, kind
