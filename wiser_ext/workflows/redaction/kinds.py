"""What a type's mentions are, as far as its name tells. Users name their types in any language."""

import functools
import re
from collections.abc import Mapping
from typing import Literal, get_args

from wiser_ext.core.errors import WiserError, suggest
from wiser_ext.workflows.redaction.words import ATOM, folded, is_unspaced

# "number" is any code whose characters may be replaced. "type" gets no surrogate but its type's name.
Kind = Literal["person", "date", "mail", "number", "street", "city", "country", "organisation", "type"]

# The first kind with a word in the type's name wins, so "patient_age" and "company_name" are no persons.
_WORDS: dict[Kind, str] = {
    "type": """
        age edad idade alter eta leeftijd wiek возраст 年齢 年龄 sex gender sexo sexe sesso geschlecht пол
        性別 性别 profession occupation job title role profesion profissao cargo beruf metier профессия
        職業 职业 amount money price sum salary importe valor betrag montant сумма 金額 金额 hora uhrzeit
        heure hospital clinic klinik krankenhaus hopital ospedale 病院 医院 court tribunal gericht суд law
        gesetz lei ley loi university school college degree skill skills product drug disease
    """,
    "mail": "mail email correo courriel почта メール 邮箱 이메일",
    "date": """
        date dates dob birthday birthdate fecha fechas data datas datum geburtsdatum tarih дата 日付
        生年月日 日期 날짜 تاريخ
    """,
    "number": """
        id ids number no nr numero nummer aktenzeichen code codigo ssn mrn dni nif nie cpf cnpj passport
        account iban card zip zipcode postcode cp cep plz phone telephone tel fax mobile telefono telefone
        telefon telefonnummer номер телефон 番号 電話 电话 번호
    """,
    "street": """
        street address calle direccion domicilio rua endereco strasse adresse anschrift rue indirizzo adres
        улица адрес 住所 地址 주소
    """,
    "country": "country pais land pays paese kraj страна 国名 国家",
    "city": """
        city town loc location gpe place ciudad localidad lugar territorio cidade local stadt ort wohnort
        ville lieu citta luogo plaats miasto город место 地名 都市 城市 지명
    """,
    "organisation": """
        org organisation organization company employer firm organizacion empresa organizacao firma
        unternehmen arbeitgeber entreprise societe employeur azienda organizzazione bedrijf организация
        компания 法人 会社 組織 公司 机构 기관
    """,
}
_NAME = """
    name names firstname lastname surname fullname first last full given family nombre nombres apellido
    apellidos nome sobrenome vorname nachname nom prenom cognome naam imie nazwisko isim имя фамилия фио
    氏名 名前 姓名 이름 اسم
"""
_PERSON = """
    per pers person persons people patient doctor physician staff customer client employee applicant
    candidate author judge lawyer witness plaintiff defendant politician scientist persona personas personal
    sujeto paciente medico cliente candidato juez abogado pessoa juiz advogado arzt kunde bewerber richter
    anwalt zeuge personne medecin candidat juge avocat paziente persoon osoba kisi человек персона пациент
    人名 人物 患者 인명 شخص
"""
_LINKS = "of de del do da du des der di"


class Kinds:
    """The kind of each type: the one that the user has given it, or else the one that its name suggests."""

    def __init__(self, given: Mapping[str, str]) -> None:
        for kind in given.values():
            if kind not in get_args(Kind):
                raise WiserError(f"There is no surrogate '{kind}'. {suggest(kind, get_args(Kind))}")
        self.given = dict(given)

    def of(self, name: str) -> str | None:
        """None is for a name that tells nothing, so that each mention has to speak for itself."""
        return self.given.get(name) or _suggested_by(name)


@functools.cache
def _suggested_by(name: str) -> Kind | None:
    words = {folded(atom) for atom in ATOM.findall(name) if atom.isalpha() and not is_unspaced(atom)}
    words -= set(_LINKS.split())

    def named_in(listed: str) -> set[str]:
        known = set(map(folded, re.findall(r"\S+", listed)))
        return (known & words) | {word for word in known if is_unspaced(word) and word in name}

    for kind, listed in _WORDS.items():
        if named_in(listed):
            return kind
    of_names = named_in(_NAME)
    of_persons = named_in(_PERSON)
    # "Drug name" and "patient history" have a word that we do not know, and need be no persons.
    is_all_known = bool(of_names or of_persons) and words <= of_names | of_persons
    return "person" if is_all_known or (of_names and of_persons) else None
