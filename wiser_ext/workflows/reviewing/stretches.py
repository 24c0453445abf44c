"""A long document's answers in stretches, so that a new answer has only its own stretch worked out again."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Sequence

from wiser_ext.answers.differences import has_colleagues
from wiser_ext.answers.in_force import Claim
from wiser_ext.answers.letters import Letters
from wiser_ext.sequences.verdict import Verdict
from wiser_ext.workflows.reviewing.answered_document import AnsweredDocument
from wiser_ext.workflows.reviewing.sentences import Sentences

_TOKENS_OF_A_STRETCH = 600


def in_stretches(claims: Sequence[Claim], document: Letters) -> list[tuple[Claim, ...]]:
    """The claims in groups that share no sentence. Within a group, they keep their order."""
    if len(document.tokens) <= _TOKENS_OF_A_STRETCH:
        return [tuple(claims)]
    cuts = []
    waiting = sorted(((claim.start, claim.end) for claim in claims), reverse=True)
    reach = 0  # Where the claims end that start before this sentence.
    for previous, start in itertools.pairwise(document.sentence_starts):
        if previous // _TOKENS_OF_A_STRETCH < start // _TOKENS_OF_A_STRETCH:
            cut = document.bounds[start]
            while waiting and waiting[-1][0] < cut:
                reach = max(reach, waiting.pop()[1])
            if reach <= cut:
                cuts.append(cut)
    groups = defaultdict(list)
    for claim in claims:
        groups[bisect.bisect_right(cuts, claim.start)].append(claim)
    return [tuple(groups[number]) for number in sorted(groups)]


class StretchedDocument(AnsweredDocument):
    """It says the same as an `AnsweredDocument` of all the claims. `stretches` are in the text's order."""

    def __init__(
        self, sentences: Sentences, row: int, claims: Sequence[Claim], stretches: Sequence[AnsweredDocument]
    ) -> None:
        super().__init__(sentences, row, [], [])
        self.claims = claims
        self.has_colleagues = has_colleagues(claims)
        self.stretches = stretches
        for stretch in stretches:
            self.hidden |= stretch.hidden
            self.taught += stretch.taught
            for name, verdict in stretch.verdict_by.items():
                earlier = self.verdict_by.get(name, Verdict())
                self.verdict_by[name] = Verdict(
                    earlier.spans + verdict.spans, earlier.ranges + verdict.ranges
                )
                self.answered_by.setdefault(name, set()).update(stretch.answered_by[name])
                self.history_by.setdefault(name, []).extend(stretch.history_by[name])

    def claims_seen_by(self, annotator: str | None) -> Sequence[Claim]:
        if not self.hidden:
            return self.claims
        return [claim for stretch in self.stretches for claim in stretch.claims_seen_by(annotator)]
