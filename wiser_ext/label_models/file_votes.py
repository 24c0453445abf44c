"""The vote on whole spans that labelled files take before any label model sees them.

A file votes O on whatever it covers and leaves unmarked. Token by token, files that disagree on edges would
make spans that none of them holds, and a file of one type would count against all others.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np

from wiser_ext.label_models.votes.dense import Votes

# The rules that pass on a labelled file, each with the types that its file has.
FileTypes = Mapping[str, Collection[str]]

_SILENCE = 0.5  # Its weight beside a vote for the span. Files miss more mentions than they invent.

_VotedSpan = tuple[int, int, int]  # Its start, its end and its code.


def after_vote_of_files(files: FileTypes, votes: Votes) -> Votes:
    """The votes without the files' O, and without the spans that lose.

    Any rule's span loses if it has at most half as many votes as there are files which have its type, and
    leave it unmarked. Of the files' spans that overlap, the one with the most votes wins.
    """
    columns = [column for column, rule in enumerate(votes.tagging_rules) if rule in files]
    is_silent = votes.choices[:, 0][votes.tags[:, columns]]
    if not votes.tags[:, columns].any():
        return votes
    has_type = [
        [name in files[votes.tagging_rules[column]] for column in columns] for name in votes.entity_types
    ]
    # (codes, files) whether the file has every type that the code votes for
    could_have_voted = ~(votes.choices[:, 1:] @ ~np.array(has_type))
    tags = votes.tags.copy()
    tags[:, columns] *= ~is_silent
    is_taken = np.zeros(votes.num_tokens, bool)
    voters_by_span = _voters_by_span(votes)
    for span in sorted(voters_by_span, key=lambda span: -len(voters_by_span[span])):
        start, end, code = span
        voters = voters_by_span[span]
        file_voters = [column for column in voters if column in columns]
        against = np.count_nonzero(is_silent[start:end].all(axis=0) & could_have_voted[code])
        if len(voters) <= _SILENCE * against:
            tags[start:end, voters] = 0
        elif is_taken[start:end].any():
            tags[start:end, file_voters] = 0
        elif file_voters:
            is_taken[start:end] = True
    span_starts = None if votes.span_starts is None else votes.span_starts & (tags > 0)
    return dataclasses.replace(votes, tags=tags, span_starts=span_starts)


def _voters_by_span(votes: Votes) -> dict[_VotedSpan, list[int]]:
    """For each span that gets a vote for an entity, the columns of the rules that cast it."""
    voters = defaultdict(list)
    for column in range(len(votes.tagging_rules)):
        is_marked = votes.for_entity[:, column]
        goes_on = votes.inside_spans[:, column]
        starts = np.flatnonzero(is_marked & ~goes_on)
        ends = np.flatnonzero(is_marked & ~np.roll(goes_on, -1)) + 1
        for span in zip(starts.tolist(), ends.tolist(), votes.tags[starts, column].tolist(), strict=True):
            voters[span].append(column)
    return voters
