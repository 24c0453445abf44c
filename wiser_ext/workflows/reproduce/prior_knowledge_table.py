"""The table of the study of the Prior Knowledge Layer."""

from collections.abc import Sequence

from wiser_ext.workflows.reproduce.prior_knowledge_study import CONSTRAINED, CRF, PKL, SOFTMAX, Result
from wiser_ext.workflows.reproduce.table import Table, spread

_HEADINGS = (
    *("Task", "Gold sentences", "Method", "F1", "Illegal per 1,000 pairs"),
    *("Epochs to converge", "F1 with pseudo-labelling"),
)


def prior_knowledge_table(results: Sequence[Result]) -> Table:
    rows = []
    panels: dict[str, dict[str, dict[str, list[float]]]] = {}
    for task, sentences in dict.fromkeys(result[:2] for result in results):
        for method in (SOFTMAX, PKL, CONSTRAINED, CRF):
            seeds = [result for result in results if result[:3] == (task, sentences, method)]
            alone = [100 * seed.f1 for seed in seeds]
            after = [100 * seed.pseudo_labelled_f1 for seed in seeds]
            rows.append(
                (
                    task,
                    str(sentences),
                    f"{method} (λ = {seeds[0].weight:g})" if method == PKL else method,
                    spread(alone),
                    spread([1000 * seed.illegal_transition_rate for seed in seeds]),
                    spread([seed.epochs_to_converge for seed in seeds]),
                    spread(after),
                )
            )
            panel = panels.setdefault(f"{task}, {sentences} gold sentences", {})
            panel[method] = {"Gold alone": alone, "With pseudo-labelling": after}
    title = "The Prior Knowledge Layer on a few gold sentences: test scores, clean track"
    return Table(title, _HEADINGS, rows, [result._asdict() for result in results], panels)
