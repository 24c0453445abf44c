"""Where each corpus comes from. docs/data.md has the credits."""

from typing import NamedTuple


class File(NamedTuple):
    path: str  # Under $WISER_DATA. In a zip file, the member of the same name.
    url: str
    checksum: str


_NCBI = "https://www.ncbi.nlm.nih.gov/CBBresearch/Dogan/DISEASE"
_BC5CDR = "https://ftp.ncbi.nlm.nih.gov/pub/lu/BC5CDR/CDR_Data.zip"
_AUTONER = "https://raw.githubusercontent.com/BatsResearch/safranchik-aaai20-code/HEAD/data/AutoNER_dicts"
PROPBANK = "https://github.com/propbank/propbank-release/archive/HEAD.zip"
UD_EWT = (
    "https://raw.githubusercontent.com/UniversalDependencies/UD_English-EWT/HEAD/en_ewt-ud-{split}.conllu"
)
_WRENCH = "https://raw.githubusercontent.com/Yinghao-Li/Sparse-CHMM/HEAD/data"


def _in_folder(folder: str, url: str, checksums: dict[str, str]) -> list[File]:
    return [
        File(f"{folder}/{name}", url.format(name=name, stem=name.partition(".")[0]), checksum)
        for name, checksum in checksums.items()
    ]


PUBLIC = {
    "ncbi-disease": _in_folder(
        "ncbi-disease",
        _NCBI + "/{stem}.zip",
        {
            "NCBItrainset_corpus.txt": "a36728ed2043cdbc9a313adc6945e535",
            "NCBIdevelopset_corpus.txt": "90ce773b1be34eac2c164c0d463ff4d2",
            "NCBItestset_corpus.txt": "56902ae0c347f6375eb62fac6a02e9cb",
        },
    ),
    "bc5cdr": _in_folder(
        "bc5cdr",
        _BC5CDR,
        {
            "CDR_TrainingSet.BioC.xml": "9e7795061954b04fe7b1dfc3d3a11aff",
            "CDR_DevelopmentSet.BioC.xml": "0146a8808ced328514e87ae80e963be1",
            "CDR_TestSet.BioC.xml": "40bb5105b60aeac7383caaf45bfb09bd",
        },
    ),
    "dictionaries": [
        *_in_folder(
            "dictionaries/ncbi-disease",
            _AUTONER + "/NCBI/{name}",
            {
                "dict_core.txt": "b4eb64729a75b23cf05445f4b086f84a",
                "dict_full.txt": "e46a40e5b5ce7190f6acfe3dee5f95cf",
            },
        ),
        *_in_folder(
            "dictionaries/bc5cdr",
            _AUTONER + "/BC5CDR/{name}",
            {
                "dict_core.txt": "df6e08b52ff240434c24167a56f3077e",
                "dict_full.txt": "0d98afeec46ad113712045f27dd43360",
            },
        ),
        *_in_folder(
            "dictionaries/laptop-review",
            _AUTONER + "/LaptopReview/{name}",
            {
                "dict_core.txt": "bd88be2e25a395f4bdd83abca9a979c8",
                "dict_full.txt": "2522f30e7eedaf3827132d4854202dba",
            },
        ),
    ],
    "wrench": [
        *_in_folder(
            "wrench/ncbi-disease",
            _WRENCH + "/NCBI-Disease/{name}",
            {
                "meta.json": "fbb345e48c30a1c45f6d16df14c7bbe4",
                "train.json": "9885e92dab27348b15b164e6dedad779",
                "valid.json": "e774bc9a68e33559456e540e0abaad88",
                "test.json": "44a3cf3e36f831c67efd97d635e63da5",
            },
        ),
        *_in_folder(
            "wrench/bc5cdr",
            _WRENCH + "/BC5CDR/{name}",
            {
                "meta.json": "fa9e0b5f05b8cb7ecbd4694e935ed7e7",
                "train.json": "eb8ffeb6a7ea27da6c0477d2ea789062",
                "valid.json": "4393edf744ef06856235152978ed64e1",
                "test.json": "2ba1b620fff9ee19732001b63e2d86a1",
            },
        ),
        *_in_folder(
            "wrench/laptop-review",
            _WRENCH + "/LaptopReview/{name}",
            {
                "meta.json": "e9a7b3a8b119bc8672ae582c7f22527f",
                "train.json": "13247b115b902cdc75ab689f85370752",
                "valid.json": "21625827417184794ed96a3d0ef91834",
                "test.json": "2dae5f11e6df0ede3d572e3ff6e7d1b7",
            },
        ),
    ],
}

BY_HAND = {
    "laptop-review": (
        "Accept its licence at http://alt.qcri.org/semeval2014/task4/, and put Laptop_Train_v2.xml and "
        "Laptops_Test_Data_phaseB.xml in {folder}."
    ),
    "ontonotes": (
        "License LDC2013T19 from the Linguistic Data Consortium, make the *.gold_conll files of the "
        "CoNLL-formatted OntoNotes 5.0, and put their folders train, development and test in {folder}/data."
    ),
    "umls": (
        "Get a licence from the US National Library of Medicine (https://www.nlm.nih.gov/research/umls), and "
        "put the Metathesaurus's MRCONSO.RRF and MRSTY.RRF in {folder}."
    ),
    "votes": (
        "These are the votes of the paper's own rules, which are not published. To make them, run the rules "
        "in GitHub's BatsResearch/safranchik-aaai20-code, and write JSONL records (docs/formats.md) as "
        "train.jsonl, dev.jsonl and test.jsonl in ncbi-disease, bc5cdr and laptop-review under {folder}."
    ),
    "wiki-actors": (
        "Its text is public, but not its votes. To make them, run the rules of tutorials/introduction in "
        "GitHub's BatsResearch/wiser, and write JSONL records (docs/formats.md) as train.jsonl.gz, "
        "dev.jsonl.gz and test.jsonl.gz in {folder}."
    ),
}
