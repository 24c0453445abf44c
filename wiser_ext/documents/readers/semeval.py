from collections.abc import Iterator
from xml.etree.ElementTree import Element

from wiser_ext.core.errors import DataError
from wiser_ext.core.xml_stream import xml_elements
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.mentions import Mention
from wiser_ext.documents.readers.base import DatasetReader, DraftReader
from wiser_ext.documents.readers.source import Source

ASPECT = "Aspect"


@DatasetReader.register("semeval")
class SemEvalReader(DraftReader):
    """The XML of SemEval-2014 Task 4. Each sentence is a document, and its aspect terms are the gold."""

    def recognises(self, source: Source) -> bool:
        return source.xml_root in ("sentences", "Reviews")

    def draft(self, source: Source) -> Iterator[Draft]:
        is_labelled = source.has_element("aspectTerm")
        for number, (line, sentence) in enumerate(xml_elements(source, "sentence"), start=1):
            sentence_id, text = sentence.get("id", str(number)), sentence.findtext("text")
            place = f"{source.name}, line {line}, sentence '{sentence_id}'"
            if text is None:
                raise DataError(f"{place} has no <text> element. Add one.")
            mentions = [_mention(term, place) for term in sentence.iter("aspectTerm")]
            _count_left_out(sentence, source)
            yield Draft.of_text(
                sentence_id, text, line, mentions if is_labelled else None, sentence_starts=[0]
            )


def _count_left_out(sentence: Element, source: Source) -> None:
    for element in sentence.iter():
        if element.tag == "aspectTerm" and element.get("polarity"):
            source.notes["polarities of terms are left out."] += 1
        elif element.tag in ("aspectCategory", "Opinion"):
            source.notes[f"<{element.tag}> elements are left out."] += 1


def _mention(term: Element, place: str) -> Mention:
    try:
        return Mention(int(term.attrib["from"]), int(term.attrib["to"]), ASPECT, term.attrib["term"])
    except (KeyError, ValueError):
        raise DataError(
            f"{place}: an <aspectTerm> needs 'term', and whole numbers in 'from' and 'to'."
        ) from None
