"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from wiser_ext.core.config.registry import include_package
from wiser_ext.core.errors import WiserError

ConfigFile = Annotated[str, Argument(metavar="CONFIG", help="A task's folder, or a jsonnet experiment.")]
Archive = Annotated[
    str, Argument(help="A model.tar.gz, a task, or a folder of train, distil, export or label.")
]
InputFile = Annotated[
    str, Argument(metavar="FILE", help="A file or folder in any readable format, or - for standard input.")
]
RunFolder = Annotated[
    Path, Option("--serialization-dir", "-s", metavar="DIR", help="The folder to write to.")
]
TaskRunFolder = Annotated[
    Path | None,
    Option("--serialization-dir", "-s", metavar="DIR", help="The folder to write to. A task has its own."),
]
Overrides = Annotated[
    str,
    Option(
        "--overrides", "-o", metavar="JSONNET", help="Changes to the config: '{\"trainer.num_epochs\": 5}'."
    ),
]
Packages = Annotated[
    list[str] | None,
    Option("--include-package", metavar="MODULE", help="A module that registers your own classes."),
]
Format = Annotated[
    str | None,
    Option(
        "--format",
        metavar="READER",
        help="The input's format, as in conll or conll:tag_column=2. The default is to detect it.",
    ),
]
OutputFile = Annotated[Path | None, Option(metavar="FILE", help="Where to write the result.")]


def _device(value: str | int) -> str | int:
    if value != "mps" and int(value) < -1:
        raise ValueError
    return value if value == "mps" else int(value)


CudaDevice = Annotated[
    Any, Option(parser=_device, metavar="N", help="The GPU's number, mps for Apple's, or -1 for the CPU.")
]
BatchSize = Annotated[int | None, Option(min=1, help="Sequences per batch. The default is that of training.")]
Force = Annotated[bool, Option("--force", "-f", help="Repeat every step, and replace a run of another kind.")]
Replace = Annotated[bool, Option("--force", "-f", help="Replace an output file that may hold your own work.")]
Recover = Annotated[bool, Option("--recover", "-r", help="Go on with an interrupted run.")]
PlainLog = Annotated[bool, Option("--file-friendly-logging", help="Show no progress bars.")]
WeightsFile = Annotated[
    Path | None, Option(metavar="FILE", help="The weights of another epoch or round of the run.")
]
Corrections = Annotated[
    str | None, Option(metavar="FILE", help="Corrected sentences, as `wiser review` writes them.")
]
Host = Annotated[str, Option(help="The address to listen on. The default is this machine alone.")]
AllowedHosts = Annotated[
    list[str] | None,
    Option(
        "--allow-host",
        metavar="NAME",
        envvar="WISER_ALLOWED_HOSTS",
        help="Another name to answer under, such as a proxy's. Repeatable.",
    ),
]
Port = Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any that is free.")]
TrustRules = Annotated[bool, Option("--trust-rules", help="Let the Python rules that the model holds run.")]
WithoutRules = Annotated[
    bool, Option("--without-rules", help="Tag without the rules that the tagger was scored with.")
]
GivenSpans = Annotated[
    bool, Option("--given-spans", help="Keep the file's spans, and only add attributes and relations.")
]
Workers = Annotated[int, Option(min=1, metavar="N", help="So many processes share the shards.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="A dask cluster shares the shards.")]
ShardSize = Annotated[int | None, Option(min=1, metavar="CHARACTERS", help="The default is a million.")]


def include(packages: list[str] | None) -> None:
    for package in packages or []:
        include_package(package)


def by_type(value: str, flag: str) -> tuple[str, str]:
    """The two sides of an option's `TYPE=...`."""
    name, _, rest = (part.strip() for part in value.partition("="))
    if not name or not rest:
        raise WiserError(f"Start with the type, as in {flag} 'Drug=...'; got '{value}'.")
    return name, rest
