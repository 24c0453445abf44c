"""What a run has hidden and left, as figures, as sentences, and as the key that undoes it."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from wiser_ext.core.errors import counted
from wiser_ext.workflows.redaction.redactor import Redacted

MOST_DOUBTS = 20  # So many are listed for each file. All are counted.
_MOST_EXAMPLES = 20
_COUNT = re.compile(r"^\d+ |: \d[\d, ]*\.?$|\.$")  # As in "pictures: 3" or "2 pages are damaged: 1, 4."
_CONTEXT = 40  # So many characters on each side of a doubtful place show where it is.

Findings = dict[str, Any]


def findings(texts: Sequence[str], redacted: Redacted, with_key: bool) -> Findings:
    """What the report and the key need of one document, as JSON."""
    doubts = [(doubt, number) for number, in_text in enumerate(redacted.doubts) for doubt in in_text]
    listed = []
    for (start, end, name, probability), number in heapq.nlargest(
        MOST_DOUBTS, doubts, key=lambda pair: pair[0].probability
    ):
        text = texts[number]
        listed.append(
            {
                "text": text[start:end],
                "type": name,
                "probability": float(f"{probability:.2g}"),
                "context": _as_copied(text, redacted, number, max(start - _CONTEXT, 0), end + _CONTEXT),
            }
        )
    result = {
        "words": redacted.words,
        "hidden_words": redacted.hidden_words,
        "hidden": dict(Counter(replacement.type for part in redacted.replacements for replacement in part)),
        "doubtful_places": len(doubts),
        "doubts": listed,
    }
    if with_key:
        result["key"] = [
            [text[start:end], new_text, name]
            for text, replacements in zip(texts, redacted.replacements, strict=True)
            for start, end, new_text, name in replacements
        ]
    return result


def add_findings(total: Findings, more: Findings) -> Findings:
    """Adds to `total`, which starts as {}, and returns it."""
    for name in ("words", "hidden_words", "doubtful_places"):
        total[name] = total.get(name, 0) + more.get(name, 0)
    total["hidden"] = dict(Counter(total.get("hidden")) + Counter(more.get("hidden")))
    doubts = [*total.get("doubts", []), *more.get("doubts", [])]
    total["doubts"] = heapq.nlargest(MOST_DOUBTS, doubts, key=lambda doubt: doubt["probability"])
    if "key" in more:
        total.setdefault("key", []).extend(more["key"])
    return total


def summary_of(report: Mapping[str, Any]) -> list[str]:
    """The report's figures in sentences, for the terminal and for the page."""
    places = sum(report["hidden"].values())
    share = report["hidden_words"] / max(report["words"], 1)
    files = counted(len(report["files"]), "file")
    sentences = [f"Hidden in {files}: {counted(places, 'place')}, with {share:.1%} of the words."]
    sentences += report["notes"]
    if with_gaps := [file for file in report["files"] if file["left_out"]]:
        kinds = list(dict.fromkeys(_COUNT.sub("", part) for file in with_gaps for part in file["left_out"]))
        named = "; ".join(kinds[:_MOST_EXAMPLES]) + ("; and more" if len(kinds) > _MOST_EXAMPLES else "")
        sentences.append(f"Left out of {counted(len(with_gaps), 'file')}: {named}.")
    if report["not_copied"]:
        sentences.append(f"Files with no copy: {len(report['not_copied']):,}. The report says why.")
    sentences += _on_recall(report)
    if report["recall"] is not None and report["types_without_answers"]:
        names = ", ".join(report["types_without_answers"])
        sentences.append(f"Those answers have no mention of these types, and say nothing of them: {names}.")
    sentences.append(f"Doubtful places that were left: {report['doubtful_places']:,}.")
    sentences.append("What is left may still tell who is meant, so read the copies before you share them.")
    return sentences


def _on_recall(report: Mapping[str, Any]) -> Iterator[str]:
    asked = f"{100 * report['asked_recall']:g}%"
    needed = counted(report["mentions_needed"], "more mention")
    if report["recall"] is None:
        yield (
            "No recall can be vouched for: the model has no random answers with these types that it has not "
            f"seen. A word is hidden from a probability of {report['threshold']:.2g} on."
        )
        yield (
            f"To show {asked}, it needs {needed} in random answers of `wiser review`, or in a labelled file "
            "as --held-out."
        )
        return
    mentions = counted(report["held_out_mentions"], "mention")
    yield (
        f"Expect {_rounded_down(report['recall'])} of the mentions to be wholly hidden, and at least "
        f"{_rounded_down(report['lower_bound'])} (the low end of a 95% interval). That holds for text like "
        f"that of the {mentions} which the model had not seen."
    )
    if report["other_words_lost"] is not None:
        yield f"There, {report['other_words_lost']:.1%} of the other words were lost."
    if report["mentions_needed"]:
        problem = "These are too few to"
        if report["missed_mentions"]:
            problem = f"The model misses {report['missed_mentions']:,} of them entirely, so they cannot"
        yield (
            f"{problem} show {asked}, and the most careful threshold that they support was taken. "
            f"It needs {needed}, or about {counted(report['answers_needed'], 'more random answer')}. "
            'In `wiser review`, choose "Random sentences" to get only those. A student or a copied archive '
            "has to be made again to count them."
        )


def _rounded_down(share: float) -> str:
    return f"{math.floor(1000 * share + 1e-6) / 10:.1f}%"


def _as_copied(text: str, redacted: Redacted, number: int, start: int, end: int) -> str:
    """A part of the text as the copy has it, so that the report quotes nothing that is hidden."""
    parts = []
    for replacement in redacted.replacements[number]:
        if replacement.end > start and replacement.start < end:
            parts += [text[start : replacement.start], replacement.new_text]
            start = replacement.end
    return " ".join(("".join(parts) + text[start:end]).split())
