"""The largest input that is read. Each is far above real use, and docs/data.md lists them."""

DOCUMENT_CHARACTERS = 10_000_000
LINE_CHARACTERS = 200_000_000  # Also of one JSON or XML record.
WHOLE_FILE_BYTES = 2**30  # Unpacked, of what cannot be read bit by bit.
OFFICE_FILE_BYTES = 2**28  # Unpacked, of a Word or Excel file.
NESTING = 100
ARCHIVE_BYTES = 64 * 2**30  # Unpacked.
ARCHIVE_MEMBERS = 10_000
SPANS_IN_A_WINDOW = 500  # Among which relations are looked for. The pairs grow with their square.
WIDEST_WINDOW = 20  # Sentences in a row, within which the two spans of a relation lie.
