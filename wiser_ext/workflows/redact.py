"""`wiser redact`: copies of files with their entities hidden, and a report of what can be vouched for."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from wiser_ext.core.errors import DataError, WiserError
from wiser_ext.core.paths import StrPath, expand_path
from wiser_ext.core.storage import Format, atomic_path, write_json
from wiser_ext.documents.output_guard import check_output
from wiser_ext.documents.readers import any_format
from wiser_ext.documents.renaming import with_renamed_gold
from wiser_ext.learner.held_out import HeldOut
from wiser_ext.posteriors.current import stored_answers
from wiser_ext.taggers.inference.base import BaseTagger
from wiser_ext.taggers.inference.judging import held_out_on_gold, held_out_on_later_answers, load_judged
from wiser_ext.taggers.inference.loading import as_tagger
from wiser_ext.tasks.run import ARCHIVE, Run
from wiser_ext.tasks.task import Task
from wiser_ext.workflows.redaction.recall import DEFAULT_RECALL
from wiser_ext.workflows.redaction.redactor import Redactor, Style, check_choices
from wiser_ext.workflows.redaction.report import add_findings, summary_of
from wiser_ext.workflows.redaction.run import REPORT, CopiedFile, copy_all
from wiser_ext.workflows.redaction.run_folders import check_folders

FORMAT = Format("wiser redaction report", 1)


def redact(
    model: StrPath | BaseTagger,
    path: StrPath,
    serialization_dir: StrPath,
    recall: float = DEFAULT_RECALL,
    with_: Style = "type",
    *,
    types: Sequence[str] | None = None,
    key: StrPath | None = None,
    held_out: StrPath | None = None,
    identifiers: bool = True,
    language: str | None = None,
    surrogates: Mapping[str, str] | None = None,
    format: str | None = None,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    force: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Writes a copy of each file with its entities hidden. Run again after a kill, it goes on.

    Args:
        model: Anything that `predict` takes. A task with no tagger yet uses its rules and answers.
        path: A file, or a folder of files.
        serialization_dir: The folder for the copies. The report goes to another folder beside it.
        recall: The share of mentions that is to be wholly hidden, in expectation.
        with_: What stands in their stead: the "type", a "mask" or a "surrogate".
        types: The types to hide. The default is all.
        key: A new file for the key that undoes the replacements. Without it, none is kept.
        held_out: A labelled file that the model has not seen, to choose the threshold on.
        identifiers: Also hide mail addresses, telephone numbers, IBANs and card numbers, by built-in rules.
        language: That of surrogates and telephone numbers, such as "pt-BR". The default is the model's.
        surrogates: For a type whose name does not tell it, the kind of its surrogates, such as "person".
        format: The input's format. The default is to detect it.
        drop: Columns or keys to leave out of the copies.
        keep: Other columns or keys to keep, with whatever is found in them hidden.
        force: Replace an earlier key, and files in the folder that may hold your own work.
        **options: Those of `load_tagger`, such as `trust_rules` and `cuda_device`.

    Returns:
        The report, as its file has it.

    Examples:
        >>> report = redact("runs/demo", "data/sample/train.txt", "redacted")
        >>> report["hidden"]["Drug"] > 0
        True
    """
    source = expand_path(path)
    folder = expand_path(serialization_dir)
    check_choices(recall, with_)
    check_folders(source, folder)
    key_file = None if key is None else _checked_key_file(key, source, folder, force)
    tagger = _tagger_for(model, options)
    judged = _held_out_for(tagger) if held_out is None else _held_out_in(held_out, tagger)
    chosen = [types] if isinstance(types, str) else types
    redactor = Redactor(tagger, recall, with_, chosen, identifiers, language, surrogates, judged)
    with copy_all(
        source, folder, redactor, with_key=key is not None, force=force, format=format, drop=drop, keep=keep
    ) as run:
        if key_file is not None:
            _write_key(run.files(), key_file)
        report = _report_on(redactor, run.files()) | {"report": str(run.private_folder / REPORT)}
        write_json(run.private_folder / REPORT, report)
    return report


def _checked_key_file(key: StrPath, source: Path, folder: Path, force: bool) -> Path:
    path = expand_path(key)
    for other, name in ((folder, "the copies"), (source, "the input")):
        if path.resolve().is_relative_to(other.resolve()):
            raise WiserError(f"The key would lie among {name}, in {other}. Name a file elsewhere.")
    check_output(path, [source])
    if path.is_dir() or (path.exists() and not force):
        raise WiserError(f"{key} exists, and may undo earlier copies. Name a new file, or pass --force.")
    return path


def _tagger_for(model: StrPath | BaseTagger, options: Mapping[str, Any]) -> BaseTagger:
    if isinstance(model, BaseTagger):
        return as_tagger(model, **options)
    path = expand_path(model)
    task = Task.at(path)
    if task and not Run(task.tagger).archive.exists():
        model = task.labels
    elif path.name == ARCHIVE and Task.that_made(path.parent):
        model = path.parent  # The file alone would not know what people have marked.
    return load_judged(model, **options)


def _held_out_for(tagger: BaseTagger) -> HeldOut:
    """What the model carries. A task's tagger is also judged on the answers that came after its training."""
    run = Run(tagger.files[0].parent) if tagger.files and tagger.answers else None
    if run and run.command == "train" and run.labels:
        return tagger.held_out() + held_out_on_later_answers(tagger, stored_answers(run.labels))
    return tagger.held_out()


def _held_out_in(file: StrPath, tagger: BaseTagger) -> HeldOut:
    documents = (
        draft.finish(tagger.reader.tokenizer) for draft in any_format(None, tagger.reader).drafts(file)
    )
    renamed = (with_renamed_gold(document, tagger.answers.new_names) for document in documents)
    held_out = held_out_on_gold(tagger, renamed)
    if not any(sentence.mentions for sentence in held_out.sentences):
        raise DataError(f"{file} marks no entity outside the model's own answers. Give a labelled file.")
    return held_out


def _report_on(redactor: Redactor, files: Iterable[CopiedFile]) -> dict[str, Any]:
    """It names a file by its copy, since the name of the original may be a hidden one."""
    total = add_findings({}, {})
    entries = []
    not_copied = []
    notes: dict[str, None] = {}
    for file in files:
        if file.copy is None:
            not_copied.append({"file": file.source, "problem": file.problem})
            continue
        findings = {name: value for name, value in file.findings.items() if name != "key"}
        add_findings(total, findings)
        notes |= dict.fromkeys(file.notes)
        entries.append({"copy": file.copy, **findings, "left_out": file.left_out, "notes": file.notes})
    del total["doubts"]
    report = FORMAT.stamp() | redactor.promise._asdict() | total
    report |= {
        "with": redactor.style,
        "types": redactor.types,
        "types_without_answers": redactor.unjudged_types,
    }
    report |= {"notes": list(notes), "not_copied": not_copied, "files": entries}
    return {"summary": summary_of(report)} | report


def _write_key(files: Iterable[CopiedFile], path: Path) -> None:
    """A line for each replacement, in the order of its file, and one for each file that was renamed."""

    def records() -> Iterator[dict[str, Any]]:
        for file in files:
            if file.copy not in (None, file.source):
                yield {"copy": file.copy, "original": file.source, "replacement": file.copy, "type": None}
            for original, replacement, name in file.findings.get("key", []):
                yield {"copy": file.copy, "original": original, "replacement": replacement, "type": name}

    with (
        atomic_path(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace") as lines,
    ):
        temporary.chmod(0o600)
        lines.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records())
