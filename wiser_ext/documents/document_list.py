"""A list of documents that shows its spans in a notebook."""

from wiser_ext.documents.document import Document

_MOST_SHOWN = 20


class DocumentList(list[Document]):
    def _repr_html_(self) -> str:
        shown = "".join(document._repr_html_() for document in self[:_MOST_SHOWN])
        if len(self) <= _MOST_SHOWN:
            return shown or "<p>There are no documents.</p>"
        return f"{shown}<p>These are the first {_MOST_SHOWN} of {len(self):,} documents.</p>"
