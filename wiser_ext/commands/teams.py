"""Commands for the work of several annotators."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer
from typer import Argument, Option

from wiser_ext.commands import display, options
from wiser_ext.core.errors import counted

app = typer.Typer()

_SCORE_HEADINGS = ("Spans", "F1", "95% interval")
_MOST_PAIRS = 10
_MOST_PAIRS_BY_TYPE = 3
_MOST_KINDS = 6
_MOST_ANNOTATORS = 20
_LONGEST_QUOTE = 70
_KINDS = {
    "missed": "One marked {}, and the other nothing",
    "type": "The same words as {}",
    "bounds": "Other bounds of {}",
    "bounds and type": "Other bounds, as {}",
}


@app.command()
def agreement(
    source: Annotated[
        str,
        Argument(
            metavar="DIR | FILE",
            help="A task, a file that names its annotators, or a folder with a file for each.",
        ),
    ],
    format: options.Format = None,
    show_all: Annotated[bool, Option("--all", help="Print every annotator, pair and kind.")] = False,
    output_file: options.OutputFile = None,
    force: options.Replace = False,
    include_package: options.Packages = None,
) -> None:
    """Show how well annotators agree, and on what they differ."""
    from wiser_ext.workflows import agreement as workflow

    options.include(include_package)
    result = workflow.agreement(source, format=format, output_file=output_file, force=force)
    _print_summary(result)
    type_rows = ([name, *_score_cells(score)] for name, score in result["types"].items())
    display.print_table(["Type", *_SCORE_HEADINGS], type_rows, text_columns=1)
    if "attributes" in result:
        _print_attributes(result["attributes"])
    if "relations" in result:
        _print_relations(result["relations"])
    if len(result["annotators"]) > 2:
        _print_annotators(result["annotators"], show_all)
    _print_pairs(result["pairs"], show_all)
    for kind in result["kinds"][: None if show_all else _MOST_KINDS]:
        _print_kind(kind)
    print(f"Not settled yet: {counted(len(result['unsettled']), 'place')}.")


def _print_summary(result: Mapping[str, Any]) -> None:
    overall = result["overall"]
    print(
        f"{counted(len(result['annotators']), 'annotator')} are compared in "
        f"{counted(overall['documents'], 'document')}, on the text and the types that both of a pair checked."
    )
    if overall["f1"] is None:
        print("They have marked nothing there.")
        return
    _, f1, interval = _score_cells(overall)
    print(
        f"Span F1: {f1} (95% interval: {interval}). "
        f"Krippendorff's alpha on tokens: {_corrected(overall['alpha'])}."
    )


def _print_attributes(attributes: Mapping[str, Any]) -> None:
    rows = (
        [_one_line(name), f"{score['spans']:,}", f"{100 * score['share']:.1f}", _corrected(score["alpha"])]
        for name, score in attributes.items()
    )
    headings = ["Attribute, on shared spans", "Spans", "% equal", "Krippendorff's alpha"]
    display.print_table(headings, rows, text_columns=1)


def _print_relations(relations: Mapping[str, Any]) -> None:
    rows = [[_one_line(name), *_score_cells(score)] for name, score in relations["types"].items()]
    if len(rows) > 1:
        rows.append(["All", *_score_cells(relations["overall"])])
    headings = ["Relation, between shared spans", "Relations", *_SCORE_HEADINGS[1:]]
    display.print_table(headings, rows, text_columns=1)


def _print_annotators(annotators: Mapping[str, Any], show_all: bool) -> None:
    """Those who agree least come first, by the top of the interval, so that a few spans blame nobody."""
    names = sorted(annotators, key=lambda name: annotators[name]["high"] or 1.0)
    if not show_all and len(names) > _MOST_ANNOTATORS:
        print(f"The {_MOST_ANNOTATORS} annotators who most clearly differ from their colleagues (see --all):")
        names = names[:_MOST_ANNOTATORS]
    rows = (
        [_name(name), f"{annotators[name]['documents']:,}", *_score_cells(annotators[name])] for name in names
    )
    display.print_table(["Annotator, with all others", "Documents", *_SCORE_HEADINGS], rows, text_columns=1)


def _print_pairs(pairs: Sequence[Mapping[str, Any]], show_all: bool) -> None:
    by_type = show_all or 1 < len(pairs) <= _MOST_PAIRS_BY_TYPE
    if not show_all and len(pairs) > _MOST_PAIRS:
        print(f"Of {len(pairs):,} pairs, the {_MOST_PAIRS} with the most spans (see --all):")
        pairs = sorted(pairs, key=lambda pair: -pair["spans"])[:_MOST_PAIRS]
    rows = []
    for pair in pairs:
        names = " and ".join(map(_name, pair["annotators"]))
        rows.append([names, f"{pair['documents']:,}", *_score_cells(pair), _corrected(pair["kappa"])])
        if by_type and len(pair["types"]) > 1:
            rows += [[f"  {name}", "", *_score_cells(score), ""] for name, score in pair["types"].items()]
    display.print_table(["Pair", "Documents", *_SCORE_HEADINGS, "Cohen's kappa"], rows, text_columns=1)


def _print_kind(kind: Mapping[str, Any]) -> None:
    print(f"{_KINDS[kind['kind']].format(' or '.join(kind['types']))}: {counted(kind['count'], 'time')}")
    for example in kind["examples"]:
        print(f"  Document {_one_line(example['document'])}: {_one_line(example['context'])}")
        for name, marks in example["marks"].items():
            spans = ", ".join(f"[{_one_line(text)}] {label}" for _, _, label, text in marks)
            print(f"    {_name(name)}: {spans or 'nothing'}")
    print()


def _score_cells(score: Mapping[str, Any]) -> list[str]:
    if score["f1"] is None:
        return ["0", "", ""]
    interval = f"{100 * score['low']:.0f} to {100 * score['high']:.0f}"
    return [f"{score['spans']:,}", f"{100 * score['f1']:.1f}", interval]


def _corrected(figure: float | None) -> str:
    return "undefined" if figure is None else f"{figure:.2f}"


def _name(annotator: str) -> str:
    return _one_line(annotator) or "(no name)"


def _one_line(text: str) -> str:
    """A long text keeps both of its ends, where people differ. No character of it steers the terminal."""
    words = "".join(filter(str.isprintable, " ".join(text.split())))
    if len(words) <= 2 * _LONGEST_QUOTE:
        return words
    return f"{words[:_LONGEST_QUOTE]} ... {words[-_LONGEST_QUOTE:]}"
