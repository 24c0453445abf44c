"""The figures in Safranchik, Luo and Bach (2020), by row and task. All are on the paper track."""

NCBI = "NCBI-Disease"
BC5CDR = "BC5CDR"
LAPTOP = "LaptopReview"
SRL = "SRL"
NER_TASKS = (NCBI, BC5CDR, LAPTOP)

SUPERVISED = "supervised"
LABEL_MODELS = ("majority_vote", "unweighted_vote", "naive_bayes", "hmm", "linked_hmm")

Scores = tuple[float, float, float]  # Precision, recall and F1.

# Tables 1, 3 and 5: the taggers.
TAGGERS: dict[str, dict[str, Scores]] = {
    SUPERVISED: {
        NCBI: (85.21, 89.21, 87.16),
        BC5CDR: (87.15, 87.91, 87.53),
        LAPTOP: (83.50, 82.23, 82.85),
        SRL: (65.13, 61.39, 63.06),
    },
    "majority_vote": {
        NCBI: (70.98, 71.72, 71.31),
        BC5CDR: (82.40, 82.06, 82.23),
        LAPTOP: (65.79, 59.57, 62.51),
        SRL: (68.34, 51.10, 58.45),
    },
    "unweighted_vote": {
        NCBI: (77.32, 73.59, 75.39),
        BC5CDR: (83.0, 81.86, 82.43),
        LAPTOP: (66.61, 58.90, 62.51),
        SRL: (69.43, 55.95, 61.96),
    },
    "naive_bayes": {
        NCBI: (71.10, 76.00, 73.41),
        BC5CDR: (80.23, 84.35, 82.24),
        LAPTOP: (64.09, 63.09, 63.54),
        SRL: (63.51, 55.03, 58.93),
    },
    "hmm": {
        NCBI: (72.21, 70.54, 71.35),
        BC5CDR: (80.21, 84.30, 82.21),
        LAPTOP: (66.17, 59.94, 62.86),
        SRL: (69.54, 55.03, 61.42),
    },
    "linked_hmm": {
        NCBI: (83.46, 75.05, 79.03),
        BC5CDR: (82.65, 83.28, 82.96),
        LAPTOP: (77.74, 62.11, 69.04),
        SRL: (80.35, 60.46, 69.00),
    },
}

# Table 1: other systems, which are not run here.
QUOTED: dict[str, dict[str, Scores]] = {
    "SwellShark": {NCBI: (64.7, 69.7, 67.1), BC5CDR: (84.98, 83.49, 84.23)},
    "SwellShark, special candidates": {NCBI: (81.6, 80.1, 80.8), BC5CDR: (86.11, 82.39, 84.21)},
    "AutoNER": {NCBI: (79.42, 71.98, 75.52), BC5CDR: (83.23, 81.06, 82.13), LAPTOP: (72.27, 59.79, 65.44)},
}

# Li et al. (2021), as a results aggregator lists it: the best published F1.
CHMM_ALT = {NCBI: 85.02, BC5CDR: 85.12, LAPTOP: 76.55}

# Table 2.
RULE_COUNTS = {
    ("Tagging", "AutoNER dictionaries"): {NCBI: 2, BC5CDR: 4, LAPTOP: 1},
    ("Tagging", "UMLS dictionaries"): {NCBI: 1, BC5CDR: 5, LAPTOP: 0},
    ("Tagging", "Heuristics"): {NCBI: 9, BC5CDR: 18, LAPTOP: 11},
    ("Linking", "AutoNER dictionaries"): {NCBI: 1, BC5CDR: 1, LAPTOP: 1},
    ("Linking", "Heuristics"): {NCBI: 4, BC5CDR: 3, LAPTOP: 3},
}

# Table 4: the label models' own F1.
LABEL_MODEL_F1 = {
    "majority_vote": {NCBI: 61.66, BC5CDR: 82.85, LAPTOP: 59.81},
    "unweighted_vote": {NCBI: 61.66, BC5CDR: 82.85, LAPTOP: 59.81},
    "naive_bayes": {NCBI: 68.72, BC5CDR: 83.16, LAPTOP: 59.98},
    "hmm": {NCBI: 64.03, BC5CDR: 83.01, LAPTOP: 59.98},
    "linked_hmm": {NCBI: 78.66, BC5CDR: 85.87, LAPTOP: 68.18},
}
