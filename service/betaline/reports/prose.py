"""The API's sentences on a page."""

import re

from markupsafe import Markup, escape

_CODE = re.compile(r"`([^`\n]+)`")


def with_code(text: str) -> Markup:
    """Escape the text, and show what stands between backticks as code."""
    parts = _CODE.split(text)
    return Markup().join(
        Markup("<code>{}</code>").format(part) if at % 2 else escape(part) for at, part in enumerate(parts)
    )
