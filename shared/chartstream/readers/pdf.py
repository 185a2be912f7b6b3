"""Detection of a PDF inside a text field."""

import re

from chartstream.readers.base import ParseError

# Raw, or base64 with an optional HL7 ED or data URL prefix.
_EMBEDDED_PDF = re.compile(r"\s*+(?:%PDF-\d|(?:\S{0,100}(?:\^Base64\^|;base64,))?JVBERi0)")


def reject_embedded_pdf(text: str) -> None:
    """Raise `ParseError` if a text field contains a PDF, which would otherwise be tagged as note text."""
    if _EMBEDDED_PDF.match(text):
        raise ParseError(
            "unsupported_format", "a text field contains a PDF. Send it as a file or as an attachment"
        )
