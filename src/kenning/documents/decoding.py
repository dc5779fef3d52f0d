"""Turn bytes into text."""


def decoded(data: bytes, html: bool = False) -> str:
    """By the byte order mark; or as UTF-8, or GBK, if they are valid in it; or by the library's best guess."""
    if not data:
        return ""  # The library would log that it failed.
    from bs4.dammit import UnicodeDammit

    # Guessing misreads a source file with one Chinese comment. A page can say what it is in, so it needs no hint.
    likely = ["utf-8"] if html else ["utf-8", "gb18030"]
    return UnicodeDammit(data, user_encodings=likely, is_html=html).unicode_markup or ""
