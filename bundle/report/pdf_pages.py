"""A PDF figure as a picture, since a page that allows no plug-in cannot show the PDF itself."""

from io import BytesIO

import pypdfium2

LONGEST_SIDE = 1400
"""Pixels."""


def first_page(pdf: bytes) -> tuple[bytes, int] | None:
    """As a PNG, with the number of pages; None if it cannot be drawn."""
    try:
        with pypdfium2.PdfDocument(pdf) as document:
            page, png = document[0], BytesIO()
            page.render(scale=LONGEST_SIDE / max(*page.get_size(), 1)).to_pil().save(png, "PNG")
            return png.getvalue(), len(document)
    except (pypdfium2.PdfiumError, ValueError):
        return None
