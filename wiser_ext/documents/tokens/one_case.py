"""Where a sentence ends in text that is all in capitals, or has none, so that case is no clue."""

import re
from collections.abc import Sequence

# A name or a phrase always follows these.
_TITLES = frozenset(
    """dr drs mr mrs ms prof rev hon gen col capt lt sgt sen rep gov pres st mt vs cf hr fr sr sra srta dra
    mme mlle dott sig ing""".split()
)
_SHORT_FORMS = frozenset(
    """vit tab tabs cap caps inj susp sol approx appt dept hosp univ inst assoc inc corp co ltd bros ave
    blvd apt ste fig figs vol ed eds al etc sec art para ref tel ext min max avg est resp incl excl temp
    neg pos abd ant lat sup inf bilat staph strep subsp var oz jan feb mar apr jun jul aug sep sept oct
    nov dec abs bzw ca evtl usw inkl geb av avda ud uds pág núm ул им""".split()
)
# These seldom follow a short form within a sentence.
_OPENERS = frozenset("he she we they it the there this his her patient".split())
_LATIN_CONSONANTS = re.compile("[b-df-hj-np-tv-xz]+")
_LONGEST_BEFORE_A_NUMBER = 3  # A word like "no" or "abs", of which a number tells that it is a short form.


def is_end_in_one_case(tokens: Sequence[str], first: int, position: int, after: int) -> bool:
    """Whether the mark at `position` ends the sentence from `first`, so that another starts at `after`."""
    mark = tokens[position]
    following = tokens[after]
    if mark not in (".", "!", "?") or not following[0].isalnum():
        return False
    if not _is_in_one_case(tokens, first, position, after):
        return False
    before = tokens[position - 1].lower()
    if mark != ".":
        return True
    if before in _TITLES or (before.isdigit() and position - first == 1):  # The latter numbers an item.
        return False
    if following.lower() in _OPENERS:
        return True
    if before in _SHORT_FORMS or _LATIN_CONSONANTS.fullmatch(before):
        return False
    if len(before) <= 2 and tokens[position - 2] in (".", "/"):  # As in "Q.AM." or "MG/DL."
        return False
    if following[0].isdigit():
        return before.isalpha() and len(before) > _LONGEST_BEFORE_A_NUMBER
    # One letter is an initial, and a small number may be an ordinal, as in "3. MAI".
    return len(before) > (2 if before.isdigit() else 1) or before in (")", "%")


def _is_in_one_case(tokens: Sequence[str], first: int, position: int, after: int) -> bool:
    """Judged by the sentence's first word and by the words around its end."""
    opening = next((token for token in tokens[first:position] if token[0].isalpha()), "")
    if opening.islower():
        return not tokens[after][0].isupper()
    return opening.isupper() and "".join(tokens[max(position - 2, first) : after + 2]).isupper()
