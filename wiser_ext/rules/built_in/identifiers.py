"""Mail addresses, telephone numbers, IBANs and card numbers, which look alike in every language."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from wiser_ext.core.errors import ConfigError, suggest
from wiser_ext.documents.document import Document, Extent
from wiser_ext.documents.mentions import in_tokens
from wiser_ext.documents.tokens.finer_tokens import UNSPACED
from wiser_ext.documents.tokens.word_breaks import INVISIBLE
from wiser_ext.rules.base import Rule, TaggingRule
from wiser_ext.rules.instance import Instance
from wiser_ext.sequences.spans import Span, without_overlaps

EMAIL, PHONE, IBAN, CARD = IDENTIFIER_TYPES = ("EMAIL", "PHONE", "IBAN", "CARD")

Ranges = Iterator[tuple[int, int]]

# The patterns read a text in which each kind of dash, space and wide character is its plain one.
_PLAIN = {ord(dash): "-" for dash in "‐‑‒–−"} | {ord(space): " " for space in "\xa0\u2007\u2009\u202f\u3000"}
_PLAIN |= {wide: chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)}
_UNUSUAL = re.compile(f"[{re.escape(''.join(map(chr, _PLAIN)))}]")

# A mail address is not validated: one with a private or mistyped domain still names a person.
_LETTER = rf"(?:[^\W{UNSPACED}]|[\u0300-\u036f{INVISIBLE}])"
_DOMAIN = re.compile(rf"@(?:{_LETTER}|-){{1,63}}(?:\.(?:{_LETTER}|-){{1,63}}){{1,8}}(?<![-\d])")
_MAILBOX_BACKWARDS = re.compile(rf"(?:[-.+%']{{0,2}}{_LETTER})+")
_LONGEST_MAILBOX = 100

_IBAN_START = re.compile(r"(?<![A-Za-z0-9])[A-Za-z]{2} ?[0-9]{2}(?=(?:[ .\r\n-]{0,2}[A-Za-z0-9]){11})")
_IBAN_CHARACTER = re.compile(r"(?:[ .-]|\r?\n)?([A-Za-z0-9])")

_DIGITS = re.compile(r"[+(]{0,2}\d(?:[ ()./-]{0,3}\d){6,}")
_GROUP = re.compile(r"[+(]{0,2}\d+")
_CARD = re.compile(r"[2-6]\d{12,18}|[2-6]\d{3}([ .-])\d{4,6}(?:\1\d{3,6}){1,3}")
_CARD_LENGTHS = range(13, 20)
_PHONE_LENGTHS = range(7, 18)
_LONG_ENOUGH = 9  # With fewer digits, only a number that is in use in its country counts.
_NO_PHONE = re.compile(
    r"""
    (?<![\d.-]) \d\d?([./-])\d\d?\1(?:19|20)?\d\d (?![./-]?\d)  # A date.
    | (?<![\d.-]) (?:19|20)\d\d([./-])\d\d?\2\d\d? (?![./-]?\d)
    | (?<![\d.-]) [01]?\d[./](?:19|20)\d\d (?![./]?\d)  # A month of a year.
    | \A(?:19|20)\d\d\ ?[-/]\ ?(?:19|20)\d\d\Z  # Two years.
    | \A\d+\.\d+\Z | \A\d\d?(?:\.\d{3})+\Z  # An amount.
    | \d\.\d\d?\ \d+\.\d  # A row of measurements.
    """,
    re.VERBOSE,
)
_AMOUNT_GOES_ON = re.compile(r",\d\d(?!\d)| ?[€$£¥%]")
_NANP = "US"
_LOCAL_IN_NANP = re.compile(r"[2-9]\d\d-\d{4}")


@Rule.register("identifiers")
class IdentifierRule(TaggingRule):
    """Votes on mail addresses, telephone numbers, IBANs or card numbers.

    Args:
        name: The rule's name in tables and configs.
        kind: "EMAIL", "PHONE", "IBAN" or "CARD".
        label: The type to vote for. The default is the kind.
        regions: The countries, such as "ES", whose telephone numbers may be written with no country code.
        helper: Cast no vote, and only let later rules read the output.

    Examples:
        >>> rule = IdentifierRule("mails", "EMAIL", label="Contact")
        >>> apply_rules([rule], ["Write to ana@example.org"])[0].tag_votes[rule.name]
        [Span(start=2, end=3, label='Contact')]
    """

    def __init__(
        self,
        name: str,
        kind: str,
        label: str | None = None,
        regions: Sequence[str] = (_NANP,),
        helper: bool = False,
    ) -> None:
        import phonenumbers

        super().__init__(name, helper)
        if kind.upper() not in IDENTIFIER_TYPES:
            raise ConfigError(f"'{kind}' is no kind of identifier. {suggest(kind, IDENTIFIER_TYPES)}", "kind")
        self._kind = kind.upper()
        self._label = label or self._kind
        self._regions = tuple(map(str.upper, [regions] if isinstance(regions, str) else regions))
        for region in self._regions:
            if region not in phonenumbers.SUPPORTED_REGIONS:
                raise ConfigError(f"'{region}' is no country's code, such as ES or BR.", "regions")

    def apply_instance(self, instance: Instance) -> list[Span]:
        document = instance._document
        extents = [Span(start, end, self._label) for start, end in self._matches(document.text)]
        return without_overlaps(in_tokens(extents, document.token_offsets))

    def _cuts(self, document: Document) -> Iterator[int]:
        return (bound for bounds in self._matches(document.text) for bound in bounds)

    def _matches(self, text: str) -> Ranges:
        identifiers = find_identifiers(text, self._regions)
        return ((start, end) for start, end, kind in identifiers if kind == self._kind)

    def _settings(self) -> list[object]:
        return [self._kind, self._label, self._regions]


def find_identifiers(text: str, regions: tuple[str, ...]) -> list[Extent]:
    """The identifiers of all four kinds, in order. Digits that are part of one are no part of another."""
    if not text.isascii() and _UNUSUAL.search(text):
        text = text.translate(_PLAIN)
    phone_tests = [functools.partial(test, regions) for test in (_is_phone_in_use, _may_be_phone)]
    finders: dict[str, Callable[[str], Ranges]] = {
        EMAIL: _mails,
        IBAN: _ibans,
        CARD: functools.partial(_numbers, _CARD_LENGTHS, [_is_card]),
        PHONE: functools.partial(_numbers, _PHONE_LENGTHS, phone_tests),
    }
    identifiers: list[Extent] = []
    for kind, find in finders.items():
        if kind == CARD and not _DIGITS.search(text):
            break
        ranges = list(find(text))
        identifiers += [Extent(start, end, kind) for start, end in ranges]
        text = _blanked(text, ranges)
    return sorted(identifiers)


@functools.cache
def regions_of(language: str) -> tuple[str, ...]:
    """The countries of a language such as "es", with the likeliest first. "es_MX" puts Mexico first."""
    import phonenumbers
    from babel.core import get_global
    from babel.localedata import locale_identifiers

    code, _, country = language.partition("_")
    likeliest = get_global("likely_subtags").get(code, "").rpartition("_")[2]
    others = sorted(name.rpartition("_")[2] for name in locale_identifiers() if name.startswith(f"{code}_"))
    regions = dict.fromkeys([country, likeliest, *others])
    return tuple(region for region in regions if region in phonenumbers.SUPPORTED_REGIONS) or (_NANP,)


def _blanked(text: str, ranges: Sequence[tuple[int, int]]) -> str:
    parts = []
    position = 0
    for start, end in ranges:
        parts += [text[position:start], "\0" * (end - start)]
        position = end
    return "".join(parts) + text[position:]


def _mails(text: str) -> Ranges:
    taken_until = 0
    for domain in _DOMAIN.finditer(text):
        before = text[max(domain.start() - _LONGEST_MAILBOX, taken_until) : domain.start()]
        if mailbox := _MAILBOX_BACKWARDS.match(before[::-1]):
            taken_until = domain.end()
            yield domain.start() - mailbox.end(), domain.end()


def _ibans(text: str) -> Ranges:
    """An IBAN with its country's form counts even if its check digits are wrong, as after a typing error."""
    taken_until = 0
    for start in _IBAN_START.finditer(text):
        compact = start[0].replace(" ", "").upper()
        length = _iban_length(compact[:2])
        end = start.end()
        while len(compact) < length and (character := _IBAN_CHARACTER.match(text, end)):
            compact += character[1].upper()
            end = character.end()
        is_whole = len(compact) == length and not re.match("[A-Za-z0-9]", text[end : end + 1])
        if is_whole and start.start() >= taken_until and _is_iban(compact):
            taken_until = end
            yield start.start(), end


@functools.cache
def _iban_length(country: str) -> int:
    from stdnum import numdb

    form = numdb.get("iban").info(country)[0][1].get("bban")  # Such as "4!n4!n12!c".
    return 4 + sum(map(int, re.findall(r"\d+", form))) if form else 0


def _is_iban(compact: str) -> bool:
    from stdnum import iban

    is_mostly_digits = 2 * sum(map(str.isdigit, compact)) > len(compact)
    return is_mostly_digits or iban.is_valid(compact, check_country=False)


def _numbers(lengths: range, tests: Sequence[Callable[[str], bool]], text: str) -> Ranges:
    """The longest runs of groups of digits that pass a test, the first if possible. Two may be neighbours."""
    for digits in _DIGITS.finditer(text):
        if _AMOUNT_GOES_ON.match(text, digits.end()):
            continue
        groups = list(_GROUP.finditer(text, *digits.span()))
        first = 0
        while first < len(groups):
            start = groups[first].start()
            if text[start] == "(" and ")" not in text[start : digits.end()][: lengths.stop]:
                start += 1
            for is_wanted, last in itertools.product(tests, _last_groups(text, groups, first, lengths)):
                if is_wanted(text[start : groups[last].end()]):
                    yield start, groups[last].end()
                    first = last
                    break
            first += 1


def _last_groups(text: str, groups: Sequence[re.Match[str]], first: int, lengths: range) -> list[int]:
    """The groups at which a number from the first may end, with the farthest first."""

    def is_apart(group: int) -> bool:
        """Whether a number may start with this group. It does not after the hyphen in 12-345."""
        if group in (0, len(groups)):
            return True
        return text[groups[group - 1].end() : groups[group].start()] not in ("-", ".")

    lasts = []
    count = 0
    for last in range(first, min(first + lengths.stop, len(groups)) if is_apart(first) else first):
        count += len(groups[last][0].lstrip("+("))
        if count in lengths and is_apart(last + 1):
            lasts.append(last)
    return lasts[::-1]


def _is_card(number: str) -> bool:
    from stdnum import luhn

    return bool(_CARD.fullmatch(number)) and luhn.is_valid(re.sub("[^0-9]", "", number))


def _is_phone_in_use(regions: tuple[str, ...], written: str) -> bool:
    """Whether it is in a range that has been given out, in the first region or in the one that it names."""
    import phonenumbers

    region = regions[0] if regions else None
    is_marked = written[0] in "+0(" or sum(map(str.isdigit, written)) >= _LONG_ENOUGH
    if _NO_PHONE.search(written) or not (is_marked or (region and _has_short_numbers(region))):
        return False
    number = _parsed(written, region)
    return number is not None and phonenumbers.is_valid_number(number)


def _may_be_phone(regions: tuple[str, ...], written: str) -> bool:
    """Whether it has a possible length, since a new or mistyped number is in no list of those in use."""
    if _NO_PHONE.search(written):
        return False
    if "+" in written:
        return _is_possible(written, (None,))
    if sum(map(str.isdigit, written)) < _LONG_ENOUGH:
        return _NANP in regions[:1] and bool(_LOCAL_IN_NANP.fullmatch(written))
    is_bare = written.isdigit() and written[0] != "0"
    digits = re.sub(r"\D", "", written)
    return _is_possible(digits[:2].ljust(len(digits), "5"), regions[:1] if is_bare else regions)


@functools.lru_cache(2**12)
def _is_possible(written: str, regions: tuple[str | None, ...]) -> bool:
    import phonenumbers

    numbers = (_parsed(written, region) for region in regions)
    return any(number is not None and phonenumbers.is_possible_number(number) for number in numbers)


def _parsed(written: str, region: str | None) -> Any:
    import phonenumbers

    try:
        return phonenumbers.parse(written, region)
    except phonenumbers.NumberParseException:
        return None


@functools.cache
def _has_short_numbers(region: str) -> bool:
    """Whether a country's usual numbers have fewer than nine digits, as Denmark's do."""
    import phonenumbers

    example = phonenumbers.example_number_for_type(region, phonenumbers.PhoneNumberType.MOBILE)
    return example is not None and len(str(example.national_number)) < _LONG_ENOUGH
