"""The commands that check labels and models: audit and compare."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from wiser_ext.commands import display, options

app = typer.Typer()

_SHOWN = 10  # So many suspects or changed spans are printed.


@app.command()
def audit(
    source: Annotated[str, Argument(metavar="DIR | FILE", help="A task, or a labelled file or folder.")],
    output_file: Annotated[
        Path | None,
        Option(metavar="FILE", help="Where to write the whole list: .jsonl, .csv, .tsv or .xlsx."),
    ] = None,
    format: options.Format = None,
    encoder: Annotated[
        str | None,
        Option(metavar="NAME", help="A transformer, or none. The default is the task's, or that of init."),
    ] = None,
    language: Annotated[
        str | None, Option(metavar="CODE", help="The file's language. The default is to detect it.")
    ] = None,
    cuda_device: options.CudaDevice = None,
    force: options.Replace = False,
    include_package: options.Packages = None,
) -> None:
    """List the likeliest errors in labels, each judged by a model that has not seen it."""
    from wiser_ext.workflows import audit as auditing

    options.include(include_package)
    records = auditing.audit(
        source, output_file, format, encoder=encoder, language=language, cuda_device=cuda_device, force=force
    )
    if not records:
        print("No label looks wrong.")
        return
    rows = (
        [*(record[key] for key in ("document", "kind", "given", "suggested")), f"{record['score']:.2f}"]
        for record in map(auditing.in_words, records[:_SHOWN])
    )
    display.print_table(["Document", "Error", "Given", "Suggested", "Score"], rows, text_columns=4)
    likely = sum(record["score"] > 0.5 for record in records)
    print(f"Suspected errors: {len(records):,}. More likely than not: {likely:,}.")
    print(f"The list is in {output_file}." if output_file else "For the whole list, add --output-file FILE.")


@app.command()
def compare(
    a: Annotated[str, Argument(metavar="A", help="A model, a task, or a file of predictions.")],
    b: Annotated[str, Argument(metavar="B", help="Another, which may be better.")],
    input_file: Annotated[str, Argument(metavar="FILE", help="A file or folder with gold.")],
    output_file: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="A .json gets all of the result. JSONL or a table gets the changed spans."
        ),
    ] = None,
    format: options.Format = None,
    cuda_device: options.CudaDevice = -1,
    trust_rules: options.TrustRules = False,
    force: options.Replace = False,
    include_package: options.Packages = None,
) -> None:
    """Say whether B is better than A: the difference in F1 with its interval, and the spans that changed."""
    from wiser_ext.workflows import compare as comparing

    options.include(include_package)
    result = comparing.compare(
        a, b, input_file, output_file, format, force=force, cuda_device=cuda_device, trust_rules=trust_rules
    )
    _print_changes(result["changes"])
    rows = [_score_row(*pair) for pair in [*result["types"].items(), ("overall", result["overall"])]]
    display.print_table(["Type", "Gold", "F1 of A", "F1 of B", "B - A", "95% interval"], rows, text_columns=1)
    if "structure" in result:
        rows = [_score_row(*pair) for pair in result["structure"].items()]
        headings = ["Structure", "Gold", "A", "B", "B - A", "95% interval"]
        display.print_table(headings, rows, text_columns=1)
    if result["answered"]:
        print(f"Gold mentions that are left out, since A or B had them as answers: {result['answered']:,}.")
    if result["unit"] == "sentences":
        print("With so few documents, the intervals take each sentence as one draw, and may be too narrow.")
    print(result["summary"])


def _score_row(name: str, scores: dict[str, Any]) -> list[str]:
    return [
        name,
        f"{scores['gold']:,}",
        f"{100 * scores['f1_a']:.1f}",
        f"{100 * scores['f1_b']:.1f}",
        f"{100 * scores['difference']:+.1f}",
        " to ".join(f"{100 * bound:+.1f}" for bound in scores["interval"] or []),
    ]


def _print_changes(changes: list[dict[str, Any]]) -> None:
    if not changes:
        return
    counts = Counter(tuple(change[key] for key in ("text", "type", "change", "effect")) for change in changes)
    better = sum(change["effect"] == "better" for change in changes)
    print(f"Spans that B changed: {better:,} for the better, and {len(changes) - better:,} for the worse.")
    rows = ([*cells, f"{count:,}"] for cells, count in counts.most_common(_SHOWN))
    display.print_table(["Commonest", "Type", "Change", "Effect", "Times"], rows, text_columns=4)
