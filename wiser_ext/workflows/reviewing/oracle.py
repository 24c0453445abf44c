"""Runs a review without a person: a file's gold answers, or the sentences are only listed."""

import math
from pathlib import Path

from wiser_ext.answers.schema import Schema
from wiser_ext.answers.structure_in_use import StructureInUse
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath
from wiser_ext.documents.document import Document
from wiser_ext.documents.encoders.devices import on_device
from wiser_ext.documents.output_guard import check_output
from wiser_ext.documents.readers import read_documents
from wiser_ext.documents.renaming import with_renamed_gold
from wiser_ext.workflows.reviewing.files import Review, reader_like
from wiser_ext.workflows.reviewing.loop import Asker, Loop
from wiser_ext.workflows.reviewing.queue import ONE_RANDOM_IN
from wiser_ext.workflows.reviewing.simulation import Simulation, types_in
from wiser_ext.workflows.reviewing.timed import TimedPerson


def rank_sentences(
    serialization_dir: StrPath, budget: int, corrections: StrPath | None = None, seed: int = 0
) -> list[Document]:
    """The sentences to correct next: by turns one that is most in doubt, and a random one.

    Args:
        serialization_dir: A task, or the folder of `label` or `train`.
        budget: How many to give.
        corrections: A file of sentences that are corrected already. They are learned from, and left out.
        seed: Of the random choice.

    Returns:
        Each sentence with its suggested spans, and with "disputed" or "random" as `metadata["chosen"]`.

    Examples:
        >>> [sentence.metadata["chosen"] for sentence in rank_sentences("runs/demo", 2)]
        ['disputed', 'random']
    """
    review = Review(serialization_dir, corrections)
    loop = Loop(review.sentences(), review.encoder, seed)
    loop.tell(review.answers.current, Schema())
    listed_keys = set[str]()
    loop.asker = Asker(left_out=listed_keys)
    listed: list[Document] = []
    with on_device(review.device):
        while len(listed) < budget:
            loop.catch_up()
            question = loop.next(at_random=len(listed) % ONE_RANDOM_IN == 1)
            if question is None:
                break
            listed_keys.add(question.sentence.key)
            alone = loop.sentences.alone(question.sentence)
            spans = loop.suggested(question.sentence).predicted_spans
            listed.append(alone.replace(predicted_spans=spans, metadata={"chosen": question.chosen}))
    return listed


def simulate_review(
    serialization_dir: StrPath,
    oracle: StrPath,
    budget: int | None = None,
    corrections: StrPath | None = None,
    seed: int = 0,
    annotator: str | None = None,
    *,
    minutes: float | None = None,
) -> Path:
    """Adds simulated corrections to a file: gold answers for the sentences that a person would be shown.

    Args:
        serialization_dir: A task, or the folder of `label` or `train`.
        oracle: A file with gold for sentences of the folder's training or dev split.
        budget: How many sentences to answer. Each is a record, unless a relation type has a wider window.
        corrections: The file to add them to. The default is the one that the config names.
        seed: Of the random choice.
        annotator: The name to answer under. The sentences are then those of one member of a team.
        minutes: In place of `budget`, answer questions of all kinds for so many simulated minutes.

    Returns:
        That file.

    Examples:
        >>> len(read_documents(simulate_review("runs/demo", "data/sample/dev.jsonl", 10, "simulated.jsonl")))
        10
    """
    if (budget is None) == (minutes is None):
        raise WiserError("Give the oracle either a number of sentences with --budget, or --minutes.")
    if minutes is not None and not 0 < minutes < math.inf:
        raise WiserError(f"--minutes is {minutes}. Give a number above 0.")
    review = Review(serialization_dir, corrections, annotator=annotator)
    check_output(review.corrections, [oracle])
    sentences = review.sentences(["train", "dev"])
    gold = read_documents(oracle, reader=reader_like(review.config))
    gold = [with_renamed_gold(document, sentences.new_names) for document in gold]
    used = [*sentences.types, *types_in(gold)]
    schema = review.schema_file.read(used)
    if (with_gold := StructureInUse(gold).added_to(schema)) != schema:
        # A few answers would not tell how wide a window is, nor which choice is the usual one.
        schema = review.schema_file.change(lambda _: with_gold, used)
    earlier = review.answers.current
    simulation = Simulation(sentences, review.encoder, gold, seed, earlier, schema, review.annotator)
    try:
        with on_device(review.device):
            if budget is not None:
                for answer in simulation.answers(budget, colleagues=review if annotator else None):
                    review.answers.add(answer)
            if minutes is not None:
                for screen in TimedPerson(simulation).screens(minutes):
                    review.answers.add(*screen.answers)
    finally:
        review.screens.release()
    return review.corrections
