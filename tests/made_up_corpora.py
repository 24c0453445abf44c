"""Tiny stand-ins for the corpora and transformers that the shipped configs name."""

import gzip
import json
import shutil

TRANSFORMERS = (
    "google-bert/bert-base-uncased",
    "sentence-transformers/all-MiniLM-L6-v2",
    "FacebookAI/roberta-base",
    "allenai/scibert_scivocab_uncased",
)


def write_all(write, folder, tiny_bert):
    """The corpora go under `corpora`, and each transformer in a folder named as the real one is."""
    for name in TRANSFORMERS:
        shutil.copytree(tiny_bert, folder / name)
    splits = {
        ("train", "Training", "train", "train"): range(55),
        ("develop", "Development", "dev", "development"): range(60, 65),
        ("test", "Test", "test", "test"): range(70, 75),
    }
    for (ncbi, bc5cdr, ewt, ontonotes), numbers in splits.items():
        write(f"corpora/ncbi-disease/NCBI{ncbi}set_corpus.txt", "".join(map(_pubtator, numbers)))
        documents = "".join(map(_bioc, numbers[:10]))
        write(f"corpora/bc5cdr/CDR_{bc5cdr}Set.BioC.xml", f"<collection>{documents}</collection>")
        for path in (f"ewt-srl/{ewt}", f"ontonotes/data/{ontonotes}/data/english/a"):
            write(f"corpora/{path}.gold_conll", "".join(map(_srl, numbers[:10])))
    for name, numbers in (("Laptop_Train_v2", range(70)), ("Laptops_Test_Data_phaseB", range(70, 75))):
        write(
            f"corpora/laptop-review/{name}.xml", f"<sentences>{''.join(map(_semeval, numbers))}</sentences>"
        )
    for split in ("train", "dev", "test"):
        votes = gzip.compress("".join(map(_votes, range(10))).encode())
        write(f"corpora/wiki-actors/{split}.jsonl.gz", votes)
    for task, core, full in (
        ("ncbi-disease", "Disease\tgout\n", "gout in\n"),
        ("bc5cdr", "Disease\tgout\nChemical\taspirin\n", "gout in\n"),
        ("laptop-review", "AspectTerm\tfan\n", "fan\nspare key\n"),
    ):
        write(f"corpora/dictionaries/{task}/dict_core.txt", core)
        write(f"corpora/dictionaries/{task}/dict_full.txt", full)


def _votes(n):
    spans = [[2, 3, "PERF"]]
    return (
        json.dumps({"tokens": ["Act", str(n), "Hamlet"], "spans": spans, "tag_votes": {"plays": spans}})
        + "\n"
    )


def _pubtator(n):
    return f"{n}|t|Gout in {n} men.\n{n}\t0\t4\tGout\tSpecificDisease\tD1\n\n"


def _bioc(n):
    mention = '<infon key="type">Disease</infon><location offset="0" length="4"/><text>Gout</text>'
    passage = f"<offset>0</offset><text>Gout in {n} men on aspirin.</text><annotation>{mention}</annotation>"
    return f"<document><id>{n}</id><passage>{passage}</passage></document>"


def _semeval(n):
    term = "Fan" if n < 74 else "Spare key"
    terms = f'<aspectTerms><aspectTerm term="{term}" from="0" to="{len(term)}"/></aspectTerms>'
    return f"<sentence><text>{term} is loud at {n}.</text>{terms}</sentence>"


def _srl(n):
    rows = [("We", "-", "(ARG0*)"), ("call", "01", "(V*)"), (str(n), "-", "(ARG1*"), ("men", "-", "*)")]
    return (
        "".join(
            f"d 0 {i} {word} X * - {frame} - - * {role} -\n" for i, (word, frame, role) in enumerate(rows)
        )
        + "\n"
    )
