"""Made-up files with identifiers in every place that their formats have, and a search of their copies."""

import gzip
import html
import io
import json
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from wiser_ext.workflows.reproduce.planted_word import word_file

# The first two are in sentences too, where the model or a built-in rule has to find them.
NAME = "Rosalía Quintanar"
MAIL = "rquintanar@example.org"
# These are only where no model reads, or where it has no context.
SECRET_NAME = "Evaristo Zorrilla"
SECRET_NUMBER = "77319054"
IDENTIFIERS = (*NAME.split(), "rquintanar", *SECRET_NAME.split(), SECRET_NUMBER)
SENTENCE = f"Nombre: {NAME}. Su correo electrónico es {MAIL} desde hace poco."
SECRET = f"{SECRET_NAME} {SECRET_NUMBER}"


class Survivors(NamedTuple):
    planted: int
    found: int


def surviving_identifiers(redact: Callable[[Path, Path], object], scratch: Path) -> dict[str, Survivors]:
    """Counts by format. `redact` takes the folder of the planted files, and the one for their copies."""
    plant(scratch / "planted")
    redact(scratch / "planted", scratch / "copies")
    counts = {}
    for folder in sorted((scratch / "planted").iterdir()):
        copies = scratch / "copies" / folder.name
        if not any(path.is_file() for path in copies.rglob("*")):
            raise ValueError(f"the planted {folder.name} file has no copy, so it cannot be searched")
        counts[folder.name] = Survivors(len(list(identifiers_in(folder))), len(list(identifiers_in(copies))))
    return counts


def identifiers_in(folder: Path) -> Iterator[tuple[str, str]]:
    """Yields the place and the identifier of each hit, in any name or byte, unpacked."""
    for path in sorted(folder.rglob("*")):
        yield from _hits(path.name, path.name.encode())
        if path.is_file():
            yield from _hits(path.name, path.read_bytes())


def _hits(place: str, content: bytes) -> Iterator[tuple[str, str]]:
    if content.startswith(b"\x1f\x8b"):
        yield from _hits(place, gzip.decompress(content))
    elif content.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(content))
        for member in archive.namelist():
            yield from _hits(f"{place}/{member}", archive.read(member))
    content = content.lower()
    for identifier in IDENTIFIERS:
        escaped = (json.dumps(identifier)[1:-1].encode(), identifier.encode("ascii", "xmlcharrefreplace"))
        spellings = {
            *escaped,
            *(identifier.encode(encoding) for encoding in ("utf-8", "utf-16-le", "cp1252")),
        }
        yield from [(place, identifier)] * sum(content.count(spelling.lower()) for spelling in spellings)


def plant(folder: Path) -> None:
    """Writes a subfolder for each format."""
    name = NAME.replace(" ", "_")
    record = json.dumps(_record())
    files = {
        f"text/{NAME}/{name}-1.txt": f"{SENTENCE}\r\n\r\n{NAME.upper()} vuelve hoy.\r\n".encode("utf-16"),
        f"text/{name}.md": f"{SENTENCE}\n![](data:image/png;base64,{'iVB0' * 40}{SECRET_NUMBER})\n".encode(),
        "csv/visits.csv": _table(";").encode("utf-8-sig"),
        "tsv/visits.tsv": _table("\t").encode(),
        "excel/visits.xlsx": _workbook(),
        "jsonl/visits.jsonl": f"{record}\n".encode(),
        "json/visits.json": f"[{record}]".encode(),
        "gzip/visits.jsonl.gz": _gzipped(f"{record}\n".encode()),
        f"word/{name}.docx": word_file(NAME, SENTENCE, SECRET),
        f"pdf/{name}.pdf": _pdf(),
        "html/letter.html": _web_page().encode(),
        "brat/letter.txt": SENTENCE.encode(),
        "brat/letter.ann": f"T1\tPerson 8 25\t{NAME}\n#1\tAnnotatorNotes T1\t{SECRET}\n".encode(),
    }
    for file, content in files.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(content)


def _rows() -> list[list[str]]:
    return [
        [f"{SECRET_NAME}"],
        ["id", "patient", "text", "remark", NAME, SECRET_NAME, NAME.split()[1].lower()],
        [SECRET_NUMBER, SECRET_NAME, "Sin cambios.", "", "1", "2", "3"],
        ["2", NAME, SENTENCE, f"Ayer se le ha escrito a {MAIL} de nuevo.", "4", "5", "6", SECRET],
    ]


def _table(delimiter: str) -> str:
    return "".join(delimiter.join(row) + "\r\n" for row in _rows())


def _workbook() -> bytes:
    import xlsxwriter

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"author": SECRET, "title": SECRET, "company": SECRET})
        book.set_custom_property(SECRET_NAME, SECRET)
        sheet = book.add_worksheet(NAME)
        for number, row in enumerate(_rows()):
            sheet.write_row(number, 0, row)
        sheet.write_number("A5", int(SECRET_NUMBER))
        sheet.write_formula("B5", f'=LEN("{SECRET}")', value=26)
        sheet.write_url("C5", f"https://example.org/{SECRET_NUMBER}", string="Sin cambios.", tip=SECRET)
        sheet.write_number("E5", 7, book.add_format({"num_format": f'0 "{SECRET_NAME}"'}))
        sheet.write_comment("C3", SECRET, {"author": SECRET})
        sheet.data_validation("B3", {"validate": "list", "source": [SECRET]})
        sheet.insert_textbox("H8", SECRET)
        sheet.set_header(SECRET)
        sheet.set_column("B:B", options={"hidden": True})
        book.define_name(SECRET_NAME.replace(" ", "_"), f'="{SECRET}"')
        book.add_worksheet(SECRET_NAME).write_row("A1", [SECRET_NAME, SECRET_NUMBER])
        hidden = book.add_worksheet("Hidden")
        hidden.write("A1", f"Esto lo ha escrito ayer {SECRET}.")
        hidden.hide()
    return content.getvalue()


def _record() -> dict[str, object]:
    return {
        "id": SECRET_NUMBER,
        "text": SENTENCE,
        "tokens": SENTENCE.split(),
        "spans": [{"start": 8, "end": 25, "label": "Person", "text": NAME}],
        "patient": SECRET_NAME,
        "meta": {"number": int(SECRET_NUMBER), "seen_by": [{"name": SECRET_NAME}], "raw": json.dumps(SECRET)},
        "visits": {NAME: 1, SECRET_NAME: 2, SECRET_NUMBER: 3, NAME.lower().replace(" ", "_"): 4},
    }


def _gzipped(content: bytes) -> bytes:
    packed = io.BytesIO()
    with gzip.GzipFile(SECRET, "wb", fileobj=packed) as file:
        file.write(content)
    return packed.getvalue()


def _web_page() -> str:
    return f"""<!doctype html><meta charset="utf-8"><meta name="author" content="{SECRET}"><!-- {SECRET} -->
        <script>seen("{SECRET}")</script><p title="{SECRET}">{html.escape(SENTENCE)}</p><p hidden>{SECRET}</p>
        <a href="mailto:{MAIL}">Escribir</a>"""


def _pdf() -> bytes:
    def page(contents: int) -> str:
        font = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"
        return (
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents {contents} 0 R"
            f"/Resources<</Font<</F {font}>>>>/Annots[<</Subtype/Text/Rect[0 0 9 9]/Contents({SECRET})>>]>>"
        )

    def stream(text: str) -> str:
        content = f"BT /F 10 Tf 50 600 Td ({text}) Tj 0 900 Td ({SECRET}) Tj ET"
        return f"<</Length {len(content)}>>stream\n{content}\nendstream"

    bodies = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Count 2/Kids[3 0 R 5 0 R]>>",
        *(page(4), stream(SENTENCE), page(6), stream(f"Quedamos con {NAME.split()[1]} en eso.")),
        f"<</Author({SECRET})>>",
    ]
    numbered = "".join(f"{number} 0 obj\n{body}\nendobj\n" for number, body in enumerate(bodies, start=1))
    return f"%PDF-1.7\n{numbered}trailer<</Root 1 0 R/Info 7 0 R>>\n%%EOF".encode("cp1252")
