import json
import re
import unicodedata

from hypothesis import given, settings, strategies as st

from wiser_ext.documents.document import Document
from wiser_ext.documents.terms.hashes import TakenTerm
from wiser_ext.documents.terms.term_index import Atoms, TermIndex

PARTS = st.sampled_from(["a", "A", "b", "1", "-", "–", " ", " ", "é", "É", "e\u0301", "京", "ﬁ", "fi"])
TEXTS = st.lists(PARTS, max_size=14).map("".join)


def atoms_by_definition(text, uncased):
    """Each atom's form, start and end."""
    found = re.finditer(r"(?:[^\W\d京]\u0301?)+|\d+|\S", text)
    forms = ((unicodedata.normalize("NFKC", match[0]).replace("–", "-"), *match.span()) for match in found)
    return [(form.casefold() if uncased else form, start, end) for form, start, end in forms]


@settings(max_examples=300)
@given(text=TEXTS, uncased=st.booleans(), data=st.data())
def test_matches_equal_trying_every_span(text, uncased, data):
    cuts = st.integers(0, len(text))
    pieces = data.draw(st.lists(st.tuples(cuts, cuts, st.sampled_from("XY")), max_size=6))
    terms = [
        (text[min(a, b) : max(a, b)].swapcase() if uncased else text[min(a, b) : max(a, b)], label)
        for a, b, label in pieces
    ]
    pattern = data.draw(st.sampled_from([r"\S+", r"[\w\u0301]+|\S", r"\S"]))
    tokens = [match.span() for match in re.finditer(pattern, text)]

    atoms, expected, start = atoms_by_definition(text, uncased), [], 0
    while start < len(tokens):
        for end in range(len(tokens), start, -1):
            left, right = tokens[start][0], tokens[end - 1][1]
            inside = [atom for atom in atoms if left <= atom[1] and atom[2] <= right]
            labels = {
                label
                for term, label in terms
                if [form for form, *_ in atoms_by_definition(term, uncased)] == [form for form, *_ in inside]
            }
            if labels and inside and (inside[0][1], inside[-1][2]) == (left, right):
                expected.append((start, end, "|".join(sorted(labels))))
                start = end - 1
                break
        start += 1

    index = TermIndex(uncased)
    for term, label in terms:
        index.add([term], label)
    assert index.find(Atoms(text, tokens)) == expected


_WORDS = st.lists(st.sampled_from(["a", "A", "b", "é", "7", "-", "東"]), min_size=1, max_size=4).map(" ".join)


@given(st.lists(st.tuples(_WORDS, st.sampled_from("XY"), st.booleans())), st.lists(_WORDS), st.booleans())
def test_hashed_terms_match_as_they_did_when_readable(terms, phrases, uncased):
    index = TermIndex(uncased)
    for term, label, is_taken in terms:
        index.add([TakenTerm(term) if is_taken else term], label)
    stored = json.loads(json.dumps(index.stored()))
    assert sum(map(len, stored["listed"].values())) == sum(not is_taken for _, _, is_taken in terms)
    restored = TermIndex(uncased)
    restored.restore(stored)
    document = Document("", " ".join(phrases).split())
    atoms = Atoms(document.text, document.token_offsets)
    assert restored.find(atoms) == index.find(atoms)
