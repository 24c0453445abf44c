import datetime
import re

import numpy as np
import pytest

from wiser_ext.core.errors import WiserError
from wiser_ext.documents.mentions import tokens_touching
from wiser_ext.documents.readers.sections import build_reader
from wiser_ext.documents.tokens.tokenizers import as_documents
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.taggers.inference.base import BaseTagger
from wiser_ext.workflows.redaction import reading
from wiser_ext.workflows.redaction.kinds import Kinds
from wiser_ext.workflows.redaction.redactor import Redactor

# "{Ana|Person}" is a span of the model's, and "{Ana|Person:0.2,Town:0.1}" has only these probabilities.
MARKUP = re.compile(r"\{(.*?)\|(.*?)\}", re.DOTALL)


class Scripted(BaseTagger):
    """A model that makes of each text what its markup says."""

    def __init__(self, texts, language):
        super().__init__(build_reader({"type": "auto", "tokenizer": {"language": language}}, "reader"))
        self._marks = {plain(text): list(self._marks_in(text)) for text in texts}
        types = {name for marks in self._marks.values() for *_, chances in marks for name in chances}
        self.tag_set = TagSet(sorted(types))

    def _marks_in(self, text):
        for mark in MARKUP.finditer(text):
            start = len(plain(text[: mark.start()]))
            parts = [part.partition(":") for part in mark[2].split(",")]
            yield start, start + len(mark[1]), {name: float(chance or 1) for name, _, chance in parts}

    def _predict(self, documents, marginals):
        tagged = []
        for document in as_documents(documents, self.reader.tokenizer):
            unary = np.zeros((len(document.tokens), len(self.tag_set)))
            spans = []
            for start, end, chances in self._marks.get(document.text, []):
                first, after = tokens_touching(document.token_offsets, start, end)
                spans += [Span(first, after, name) for name in chances if chances[name] == 1]
                for name, chance in chances.items():
                    unary[first:after, self.tag_set.index[f"I-{name}"]] = chance
            unary[:, 0] = 1 - unary.sum(axis=1)
            posterior = Posterior.independent(self.tag_set.tags, unary)
            tagged.append(document.replace(predicted_spans=spans, posterior=posterior))
        return tagged


def plain(text):
    return MARKUP.sub(r"\1", text)


def copies_of(*documents, language="en", state=None, **options):
    """Each document is a text, or a list of texts. The copies come in one flat list."""
    documents = [[document] if isinstance(document, str) else document for document in documents]
    texts = [text for document in documents for text in document]
    redactor = Redactor(Scripted(texts, language), **options)
    with redactor.open(state):
        results = redactor.redact([list(map(plain, document)) for document in documents])
    copies = []
    for text, replacements in zip(
        map(plain, texts), (part for result in results for part in result[0]), strict=True
    ):
        for start, end, new_text, _ in reversed(replacements):
            text = text[:start] + new_text + text[end:]
        copies.append(text)
    return copies


def test_the_types_probabilities_add_up_though_none_is_on_the_best_path():
    text = "We met {Paris|Person:0.15,Town:0.15} and {Kim|Person:0.1}."
    assert copies_of(text) == ["We met [Person] and Kim."]
    assert copies_of(text, types=["Town"]) == ["We met Paris and Kim."]


def test_a_word_that_is_left_near_the_threshold_is_a_doubt():
    text = "We met {Kim|Person:0.2} and {Lee|Person:0.01}."
    (result,) = Redactor(Scripted([text], "en")).redact([[plain(text)]])
    assert result.doubts == [[(7, 10, "Person", pytest.approx(0.2))]]
    assert (result.words, result.hidden_words) == (5, 0)


@pytest.mark.parametrize(
    ("language", "found", "elsewhere", "copy"),
    [
        (
            "en",
            "{Ana García|Person}",
            "Ms GARCIA's, garcía and Garcian",
            "Ms [Person]'s, [Person] and Garcian",
        ),
        ("en", "{Ana García|Person}", "scan_AnaGarcia-2.pdf, banana", "scan_[Person]-2.pdf, banana"),
        ("en", "{Will Li|Person}", "Li will call Will, WILL LI", "[Person] will call [Person]"),
        ("en", "{Amin Rao|Person}", "I am in, A M I N, Am-\nin", "I am in, [Person]\n[Person]"),
        ("de", "{Urteil vom 3. Mai|RS}", "Das Urteil", "Das Urteil"),
        ("en", "{Maria Lopez|Person}", "Dr Smith-Lopez", "Dr [Person]"),
        ("en", "{Mercy Hospital|Org}", "a hospital near Mercy", "a hospital near [Org]"),
        ("en", "{ana quiroga|Person}", "ask quiroga", "ask [Person]"),
        ("en", "{47 3904 75|ID}, {M|Sex}", "no. 47390475, size M, 47", "no. [ID], size M, 47"),
        ("en", "{Zorn|Person:0.3}", "Zorn came", "[Person] came"),
        (
            "de",
            "{Jörg Müller|Person}",
            "Müllers Akte, Mueller, MÜLLER, Müll",
            "[Person] Akte, [Person], Müll",
        ),
        ("de", "{Jörg Müller|Person}", "Herr Mu\u0308l\xadler.", "Herr [Person]."),
        ("ru", "{Анна Иванова|Лицо}", "иск Анны к Ивановой", "иск [Лицо] к [Лицо]"),
        ("ja", "{山田太郎|人名}が来た", "山田さんと太郎は山へ", "[人名]さんと[人名]は山へ"),
        ("ja", "{ジョン・スミス|人名}", "スミス氏のミス", "[人名]氏のミス"),
        ("he", "{דוד כהן|Person}", "אמרתי לכהן", "אמרתי [Person]"),
    ],
)
def test_a_name_is_hidden_throughout_its_document_and_no_other(language, found, elsewhere, copy):
    assert copies_of([elsewhere, found], elsewhere, language=language)[::2] == [copy, elsewhere]


def test_a_mask_keeps_the_length_and_the_lines():
    text = "By {Ana\nGarcía|Person}, call 212-555-0142."
    assert copies_of(text, style="mask") == ["By ███\n██████, call ████████████."]


def test_the_built_in_rules_hold_for_any_choice_of_types_unless_they_are_off():
    text = "{Ana|Person} of {Rome|Town} has x@example.org"
    assert copies_of(text, types=["Town"]) == ["Ana of [Town] has [EMAIL]"]
    assert copies_of(text, types=["EMAIL"]) == ["Ana of Rome has [EMAIL]"]
    assert copies_of(text, identifiers=False) == ["[Person] of [Town] has x@example.org"]


def test_a_long_text_is_read_in_pieces_that_share_their_names(monkeypatch):
    monkeypatch.setattr(reading, "_CHARACTERS_AT_ONCE", 30)
    tagger = Scripted(["\nThen {Ana Ruiz|Person} left."], "en")
    (result,) = Redactor(tagger).redact([["Ruiz came in the morning.\n\nThen Ana Ruiz left."]])
    assert [replacement[:2] for replacement in result.replacements[0]] == [(0, 4), (32, 40)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recall": 98}, "such as 0.98; got 98"),
        ({"recall": 1}, "below 1"),
        ({"style": "masks"}, "Did you mean 'mask'"),
        ({"types": ["person"]}, "Did you mean 'Person'"),
        ({"surrogates": {"Person": "name"}}, "no surrogate 'name'"),
    ],
)
def test_a_wrong_choice_is_refused(options, message):
    with pytest.raises(WiserError, match=message):
        copies_of("{Ana|Person}", **options)


def test_one_person_has_one_surrogate_across_a_run_and_after_a_kill(tmp_path):
    from faker.providers.person.es_ES import Provider

    options = {"language": "es", "style": "surrogate", "state": tmp_path}
    full, alone, other = copies_of(
        ["{Lucía Baez|NOMBRE}", "BAEZ, {L. Baez|NOMBRE}"], "{Pedro Ruiz|NOMBRE}", **options
    )
    given, surname = full.split()
    assert alone == f"{surname.upper()}, {given[0]}. {surname}"
    assert given in {name.split()[0] for name in Provider.first_names_female}
    assert surname in Provider.last_names
    assert len({"Lucía", "Baez", given, surname}) == len({given, surname, *other.split()}) == 4
    assert copies_of("{Baez|NOMBRE}", **options) == [surname]
    assert b"baez" not in (tmp_path / "surrogates.sqlite").read_bytes().lower().replace(b"baeza", b"")


def test_a_doubtful_word_gets_no_made_up_name_unless_it_has_had_one():
    full, doubtful = copies_of("{Ana Zorn|PER}", "{Today|PER:0.3} we met {Zorn|PER:0.3}", style="surrogate")
    assert doubtful == f"[PER] we met {full.split()[1]}"


def test_a_surname_with_an_apostrophe_is_one_word():
    first, second = copies_of("{Ann O'Brien|PER}", "{Owen O'Brien|PER}", style="surrogate")
    assert first.split()[1:] == second.split()[1:] and "'" not in first


def test_a_surname_keeps_its_surrogate_where_the_model_gives_it_another_type():
    alone, full = copies_of(["{ZORN|ID}", "{Ana Zorn|PER}"], style="surrogate")
    assert alone == full.split()[1].upper()


def test_another_run_has_other_surrogates():
    text = "{Lucía Baez Ruiz|PER}, {4711-0815-42|ID}"
    assert copies_of(text, style="surrogate") != copies_of(text, style="surrogate")


def test_more_persons_than_the_language_has_names_still_differ():
    surnames = [f"{{{chr(0x4E00 + number)}崎|人名}}" for number in range(120)]
    assert len(set(copies_of(*surnames, language="ja", style="surrogate"))) == len(surnames)


def test_a_surname_matches_its_full_name_without_spaces():
    full, alone = copies_of(["{山田太郎|人名}", "山田"], language="ja", style="surrogate")
    assert full.startswith(alone) and full != alone != "山田"


def test_numbers_keep_their_form_and_a_type_with_no_surrogate_gets_its_name():
    text = "+34 612 345 678; {AB-1234|Case}; {AB 1234|Case}; ana@clinic.es; {62|Age}; {Bell palsy|Sign}"
    phone, case, same_case, mail, *others = copies_of(text, style="surrogate")[0].split("; ")
    assert re.fullmatch(r"\+34( \d{3}){3}", phone) and phone != "+34 612 345 678"
    assert re.fullmatch(r"[A-Z]{2}-\d{4}", case) and case.replace("-", " ") == same_case != "AB 1234"
    assert re.fullmatch(r"\w+@example\.\w+", mail)
    assert others == ["[Age]", "[Sign]"]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("PER", "person"),
        ("NOMBRE_SUJETO_ASISTENCIA", "person"),
        ("patientName", "person"),
        ("Имя", "person"),
        ("人名", "person"),
        ("EDAD_SUJETO_ASISTENCIA", "type"),
        ("ID_SUJETO_ASISTENCIA", "number"),
        ("Company name", "organisation"),
        ("ORGANIZAÇÃO", "organisation"),
        ("Date of birth", "date"),
        ("Brand name", None),
        ("patient_history", None),
    ],
)
def test_a_types_name_tells_its_kind(name, kind):
    assert Kinds({}).of(name) == kind


def test_the_user_may_say_a_types_kind():
    assert copies_of("{Zorn|RR}", style="surrogate") == ["[RR]"]
    assert copies_of("{Zorn|RR}", style="surrogate", surrogates={"RR": "person"})[0].isalpha()


@pytest.mark.parametrize(
    ("language", "first", "second", "pattern", "days"),
    [
        ("en", "03/04/2021", "03/25/2021", "MM/dd/yyyy", 21),
        ("en", "03/04/2021", "25/04/2021", "dd/MM/yyyy", 22),
        ("en", "2021-02-27", "2021-03-02", "yyyy-MM-dd", 3),
        ("en", "Monday, March 1, 2021", "Friday, April 2, 2021", "EEEE, MMMM d, yyyy", 32),
        ("de", "3.4.21", "5.6.21", "d.M.yy", 63),
        ("de", "3. März 2021", "13. Mai 2021", "d. MMMM yyyy", 71),
        ("es", "3 de marzo de 2021", "1 de abril de 2021", "d 'de' MMMM 'de' yyyy", 29),
        ("ru", "3 марта 2021 г.", "5 мая 2021 г.", "d MMMM yyyy 'г.'", 63),
        ("ja", "2021年3月4日", "2021年4月1日", "yyyy年M月d日", 28),
    ],
)
def test_a_documents_dates_move_together_in_their_own_format(language, first, second, pattern, days):
    from babel.dates import format_date

    earlier = (datetime.date(2021, 6, 30) - datetime.timedelta(back) for back in range(1400))
    written = {format_date(date, pattern, language): date for date in earlier}
    moved = copies_of([f"{{{first}|Date}}", f"{{{second}|Date}}"], language=language, style="surrogate")
    assert (written[moved[1]] - written[moved[0]]).days == days
    assert written[moved[0]].year < 2021


def test_a_part_of_a_date_moves_too_and_what_is_no_date_gets_its_types_name():
    copies = copies_of(
        ["{2005|Date}", "{Sept 2005|Date}", "{May 3rd|Date}", "{last Easter|Date}"], style="surrogate"
    )
    assert copies[0] in ("2002", "2003", "2004")
    assert re.fullmatch(r"[A-Z][a-z]{2,3} 200[234]", copies[1])
    assert re.fullmatch(r"[A-Z][a-z]+ ([23]?1st|2?2nd|2?3rd|\d+th)", copies[2]) and "May" not in copies[2]
    assert copies[3] == "[Date]"
    ranges = ["{mayo y junio de 2000|Fecha}", "{3 y 4 de marzo|Fecha}"]
    assert copies_of(*ranges, language="es", style="surrogate") == ["[Fecha]"] * 2
