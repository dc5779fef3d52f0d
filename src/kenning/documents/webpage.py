"""Turn HTML into Markdown, leaving out what a reader would not call the page's content."""

from markdownify import MarkdownConverter
from selectolax.lexbor import LexborHTMLParser

from kenning.errors import Invalid

_NOT_CONTENT = (
    "script, style, noscript, template, svg, canvas, iframe, object, video, audio, img, select, nav, dialog, "
    "body > footer, [role=navigation], [role=banner], [role=contentinfo], [role=search], [aria-hidden=true], "
    ".navbar, .breadcrumb, .breadcrumbs"
)
_CONVERTER = MarkdownConverter(
    heading_style="atx",
    bullets="-",
    # Addresses crowd out the words, and backslashes break up identifiers.
    strip=["a"],
    escape_underscores=False,
    escape_asterisks=False,
    table_infer_header=True,
)


def to_markdown(html: str) -> str:
    # Lexbor closes tags as a browser does. Python's parser would nest every unclosed <p> in the one before.
    page = LexborHTMLParser(html)
    title = " ".join(node.text().split()) if (node := page.css_first("head > title")) else ""
    permalinks = [link for link in page.css("a[href^='#']") if link.text().strip() in ("#", "¶", "§", "\u200b")]
    for node in [*permalinks, *reversed(page.css(_NOT_CONTENT))]:
        node.decompose(recursive=False)
    mains = page.css("main, [role=main]")
    if (content := mains[0] if len(mains) == 1 and mains[0].text().strip() else page.body) is None:
        return ""
    try:
        text = _CONVERTER.convert(content.html or "").strip()
    except RecursionError:
        raise Invalid("its markup is nested too deeply") from None
    return f"# {title}\n\n{text}" if text and title and not content.css_first("h1") else text
