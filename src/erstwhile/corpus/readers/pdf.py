"""The text layer of a PDF. The dates in its properties are those of the file, and are not read."""

from contextlib import closing

import pypdfium2 as pdfium

from erstwhile.corpus.readers.ocr import Page, paged_document
from erstwhile.corpus.readers.record import Record, describe, tidy
from erstwhile.corpus.readers.streams import damaged
from erstwhile.corpus.readers.unit import Item, Results, UnreadableError, too_large
from erstwhile.decoding import plain_newlines


def read_pdf(item: Item) -> Results:
    pages, size = [], 0
    try:
        with closing(pdfium.PdfDocument(item.stream)) as pdf:
            properties = pdf.get_metadata_dict()
            for page in pdf:
                with closing(page), closing(page.get_textpage()) as layer:
                    # PDFium puts one of these marks in place of a hyphen and the line end after it.
                    text = layer.get_text_range().replace("\ufffe", "-\n").replace("\2", "-\n")
                pages.append(Page(plain_newlines(text) + "\n", []))
                if (size := size + len(text)) > item.settings.max_document_bytes:
                    raise too_large("its text", item.settings)
    except pdfium.PdfiumError as error:
        if "password" in str(error).lower():
            raise UnreadableError("it is locked with a password. Save a copy without one.") from None
        raise damaged(error) from None
    if not any(page.text.strip() for page in pages):
        raise UnreadableError("it has no text layer. Add one with an OCR program such as OCRmyPDF.")
    yield describe(
        paged_document(item, pages), Record(tidy(properties.get("Title")), tidy(properties.get("Author")))
    )
