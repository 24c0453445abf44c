"""What labelled files say of a sentence, as the learner and the scores need it."""

from collections.abc import Iterable, Sequence

from wiser_ext.documents.document import Document, verdict_on
from wiser_ext.label_models.file_votes import FileTypes
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.sequences.verdict import CheckedRange, Verdict


def files_covering(sentence: Document, files: FileTypes) -> list[str]:
    """A file votes on each token that it covers, if only for O."""
    length = len(sentence.tokens)
    return [
        name
        for name in files
        if sum(end - start for start, end, _ in sentence.tag_votes.get(name, ())) == length
    ]


def is_wholly_covered(sentence: Document, files: FileTypes) -> bool:
    """Whether the files that cover it have all the types that any file has."""
    types = {name for file in files_covering(sentence, files) for name in files[file]}
    return bool(types) and all(map(types.issuperset, files.values()))


def verdict_of_files(sentence: Document, files: FileTypes) -> Verdict:
    """The label model's spans, as all that there is of the covering files' types. It is empty without any."""
    types = frozenset(name for file in files_covering(sentence, files) for name in files[file])
    if not types:
        return Verdict()
    return Verdict(tuple(sentence.predicted_spans or ()), (CheckedRange(0, len(sentence.tokens), types),))


def scores_of_files(answers: Sequence[Document], files: FileTypes) -> Iterable[tuple[str, SpanScorer]]:
    """Each file's score on the answered sentences that it covers, for its own types."""
    for name, types in files.items():
        scorer = SpanScorer()
        for answer in answers:
            verdict = verdict_on(answer)
            if name in files_covering(answer, files):
                judged = {label for label in types if verdict.covers(0, len(answer.tokens), [label])}
                voted = [span for span in answer.tag_votes[name] if span.label in judged]
                scorer.add(voted, [span for span in verdict.spans if span.label in judged])
        if scorer.sequences:
            yield name, scorer
