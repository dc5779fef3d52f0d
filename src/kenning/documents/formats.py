"""Read one file of any supported kind. The message of each error completes "Skipped PATH: …"."""

import codecs
import hashlib
import io
import re
from contextlib import closing

from kenning.documents import archives
from kenning.documents.decoding import decoded
from kenning.documents.limits import MAX_DOCX_XML, MAX_FILE, MAX_TEXT, MB
from kenning.documents.outline import HTML, lead, passages, suffix
from kenning.documents.records import Document
from kenning.errors import Invalid, TooLarge

_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def read(path: str, data: bytes) -> Document:
    """The extension says what kind of file it is. An unknown kind is text, unless its bytes say otherwise."""
    check_size(len(data))
    kind = suffix(path)
    reader = _html if kind in HTML else {".pdf": _pdf, ".docx": _docx}.get(kind, text_of)
    text = _UNSTORABLE.sub("\ufffd", reader(data))
    _check_length(len(text))
    original = None if text.encode() == data else data
    sections = passages(path, text)
    return Document(path, hashlib.sha256(data).digest(), text, original, sections, lead(sections))


def check_size(size: int) -> None:
    if size > MAX_FILE:
        raise TooLarge(f"it is larger than {MAX_FILE // MB} MB")


def _check_length(length: int) -> None:
    if length > MAX_TEXT:
        raise TooLarge(f"it holds more than {MAX_TEXT:,} characters of text")


def text_of(data: bytes, html: bool = False) -> str:
    # This is git's rule, with an exception for the encodings in which NUL bytes are normal.
    if b"\0" in data[:8000] and not data.startswith(_WIDE_MARKS):
        raise Invalid("it is a binary file")
    return decoded(data, html)


def _html(data: bytes) -> str:
    from kenning.documents import webpage

    if text := webpage.to_markdown(text_of(data, html=True)):
        return text
    raise Invalid("the page has no text outside its scripts and navigation")


def _pdf(data: bytes) -> str:
    import pypdfium2

    pages, length = [], 0
    try:
        with closing(pypdfium2.PdfDocument(data)) as pdf:
            for page in pdf:
                with closing(page):
                    pages.append(page.get_textpage().get_text_range().replace("\f", "\n"))
                _check_length(length := length + len(pages[-1]))
    except pypdfium2.PdfiumError as error:
        locked = error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        raise Invalid("the PDF is encrypted" if locked else "the PDF is corrupt") from error
    # PDFium puts U+FFFE where a word was hyphenated at the end of a line.
    text = "\f".join(pages).replace("\r\n", "\n").replace("\ufffe", "")
    if not text.strip():
        raise Invalid("the PDF is image-only, with no text to read; run it through OCR first")
    return text


def _docx(data: bytes) -> str:
    import mammoth

    from kenning.documents import webpage

    _check_docx(data)
    try:
        page = mammoth.convert_to_html(
            io.BytesIO(data),
            style_map="p[style-name='Title'] => h1:fresh",
            include_embedded_style_map=False,
            convert_image=lambda _: [],
        )
    except Exception as error:  # mammoth lets through whatever a malformed part happens to cause.
        raise Invalid("the Word document is corrupt") from error
    if text := webpage.to_markdown(page.value):
        return text
    raise Invalid("the Word document is empty or image-only")


def _check_docx(data: bytes) -> None:
    if data.startswith(_COMPOUND_FILE):
        raise Invalid("the Word document is encrypted, or in the old .doc format")
    size = 0
    try:
        with archives.opened(io.BytesIO(data)) as parts:
            for part in (load() for name, load in parts.items() if name.lower().endswith((".xml", ".rels"))):
                if (size := size + len(part)) > MAX_DOCX_XML:
                    raise TooLarge("too much XML")
                if b"<!DOCTYPE" in part.replace(b"\0", b""):
                    raise Invalid("Word never declares XML entities")
    except TooLarge as error:
        raise TooLarge("the Word document is too large when unpacked") from error
    except Invalid as error:
        raise Invalid("the Word document is corrupt") from error
