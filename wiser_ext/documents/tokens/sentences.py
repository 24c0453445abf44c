"""Where sentences start, in any language. In doubt it does not cut, since a cut may fall inside a name."""

import itertools
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence

from wiser_ext.documents.tokens.finer_tokens import BULLETS
from wiser_ext.documents.tokens.one_case import is_end_in_one_case

_CERTAIN_ENDS = frozenset("。！？؟।॥۔։።")
_ENDS = _CERTAIN_ENDS | frozenset(".!?…")
_CLOSING = frozenset(")]}\"'”’»«“）」』】")
_OPENING = frozenset("([\"'“‘„«»¿¡@#")
_ITEM = re.compile(rf"\s*(?:[{BULLETS}]|[-–*]\s|\(?\w{{1,2}}[.)]\s|\d{{1,2}}[.)](?!\d)|[\w ]{{1,25}}:\s)")
_LINE_END = re.compile(r"\r\n|[\n\r\u2028\u2029\f]")
_LONGEST_SHORT_FORM = 6
# A line of prose fills most of the width that the text was wrapped at.
_NARROWEST, _WIDEST, _FULL = 30, 132, 0.7
_LINES_TO_JUDGE = 500
_LONGEST_SENTENCE = 300  # In tokens. Past it, a doubtful end is taken too.


def line_breaks(text: str) -> set[int]:
    """The first character of each line that does not go on from a wrapped one."""
    ends = list(_LINE_END.finditer(text))
    starts = [0, *(end.end() for end in ends)]
    lines = [
        text[start:end]
        for start, end in zip(starts, [*(end.start() for end in ends), len(text)], strict=True)
    ]
    found = set()
    for number, (line, following) in enumerate(itertools.pairwise(lines)):
        width = max(len(other.strip()) for other in lines[max(number - 3, 0) : number + 4])
        if not is_wrapped(line, following, width):
            found.add(starts[number + 1])
    return found


def is_wrapped(line: str, following: str, width: int) -> bool:
    line, words = line.strip(), following.split(maxsplit=1)
    if not words or len(line) < _NARROWEST or _ITEM.match(following) or line.endswith(":") or "\t" in line:
        return False
    # A capital after a line that is itself an item is the next item.
    if words[0][0].isupper() and (_ITEM.match(line) or len(line.split()) < 6):
        return False
    return len(line) + 1 + len(words[0]) > _FULL * width


def is_wrapped_prose(text: str) -> bool:
    """Whether most lines that another follows stop in mid-sentence, at the margin."""
    lines = [line.strip() for line in unicodedata.normalize("NFC", text).split("\n")[:_LINES_TO_JUDGE]]
    inner = [(line, following) for line, following in itertools.pairwise(lines) if line and following]
    if not inner:
        return False
    width = sorted(len(line) for line, _ in inner)[len(inner) * 9 // 10]
    cut = [
        line
        for line, following in inner
        if is_wrapped(line, following, width)
        and len(line) > _FULL * width
        and line[-1] not in _ENDS | _CLOSING
    ]
    # Short texts without full stops, such as search queries, may be as long as each other too.
    has_sentences = any(mark in line for line in lines for mark in _ENDS)
    return has_sentences and width <= _WIDEST and 2 * len(cut) > len(inner)


def sentence_starts(
    text: str,
    tokens: Sequence[str],
    offsets: Sequence[tuple[int, int]],
    stop_words: Collection[str],
    reads_one_case: bool = False,
) -> list[int]:
    """With `reads_one_case`, sentences also end in text that is all in capitals, or has none."""
    starts = set(_after_lines(text, offsets))
    if not text.isascii():
        starts.update(i for i, token in enumerate(tokens) if token in BULLETS and token != "·")
    last = 0
    for position in [i for i, token in enumerate(tokens) if token[-1] in _ENDS or i in starts]:
        last = position if position in starts else last
        after = position + 1
        while (
            after < len(tokens) and tokens[after] in _CLOSING and offsets[after][0] == offsets[after - 1][1]
        ):
            after += 1
        if (
            tokens[position][-1] not in _ENDS
            or not position
            or after == len(tokens)
            or tokens[after][0] in _ENDS
        ):
            continue
        if tokens[position][-1] in _CERTAIN_ENDS or (
            offsets[after][0] > offsets[after - 1][1]
            and (
                after - last > _LONGEST_SENTENCE
                or _is_end(tokens, position, after, stop_words)
                or (reads_one_case and is_end_in_one_case(tokens, last, position, after))
            )
        ):
            starts.add(last := after)
    return sorted(starts)


def _after_lines(text: str, offsets: Sequence[tuple[int, int]]) -> Iterator[int]:
    if breaks := line_breaks(text) if _LINE_END.search(text) else None:
        for position, ((_, end), (start, _)) in enumerate(itertools.pairwise(offsets), start=1):
            if start > end and not breaks.isdisjoint(range(end + 1, start + 1)):
                yield position


def _is_end(tokens: Sequence[str], position: int, after: int, stop_words: Collection[str]) -> bool:
    mark, before, following = tokens[position], tokens[position - 1], tokens[after]
    is_short_form = (
        mark[0] not in _ENDS or before == "/"
    )  # The tokenizer leaves a full stop on those it knows.
    if is_short_form or not (following[0].isalnum() or following[0] in _OPENING):
        return False
    # "He" or "Die" starts a sentence, whatever stands before it.
    if following.istitle() and following.lower() in stop_words and len(following) > 1:
        return True
    is_name_or_number = before[0].isupper() or (before.isdigit() and len(before) < 3)
    if mark in ("...", "…"):
        return following.istitle() and len(before) > 3
    if mark != ".":
        return not (before[0].isupper() and following[0].isupper())
    if following[0].isdigit() or following[0].islower():
        return before.islower() and len(before) > 3
    return len(before) > _LONGEST_SHORT_FORM or not (
        is_name_or_number or (len(before) < 4 and before.isalpha() and before not in stop_words)
    )
