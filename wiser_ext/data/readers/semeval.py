import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from wiser_ext.core.errors import DataError
from wiser_ext.data.document import Document
from wiser_ext.data.mentions import Mention, set_gold
from wiser_ext.data.readers.base import DatasetReader
from wiser_ext.data.readers.source import Source

ASPECT = "Aspect"


@DatasetReader.register("semeval")
class SemEvalReader(DatasetReader):
    """The XML of SemEval-2014 Task 4. Each sentence is a document, and its aspect terms are the gold."""

    def recognises(self, source: Source) -> bool:
        return source.is_markup and re.search(r"<sentences[\s>/]", source.text) is not None

    def parse(self, source: Source) -> Iterator[Document]:
        root = source.xml()
        is_labelled = root.find(".//aspectTerm") is not None
        for number, sentence in enumerate(root.iter("sentence"), start=1):
            sentence_id, text = sentence.get("id", str(number)), sentence.findtext("text")
            place = f"{source.name}, sentence '{sentence_id}'"
            if text is None:
                raise DataError(f"{place} has no <text> element. Add one.")
            document = self.tokenizer.tokenize(sentence_id, text)
            document.sentence_starts = document.sentence_starts[:1]
            if is_labelled:
                set_gold(document, [_mention(term, place) for term in sentence.iter("aspectTerm")])
            yield document


def _mention(term: Element, place: str) -> Mention:
    try:
        return Mention(int(term.attrib["from"]), int(term.attrib["to"]), ASPECT, term.attrib["term"])
    except (KeyError, ValueError):
        raise DataError(
            f"{place}: an <aspectTerm> needs 'term', and whole numbers in 'from' and 'to'."
        ) from None
