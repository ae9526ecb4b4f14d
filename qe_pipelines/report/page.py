"""Renders and writes the HTML file."""

import base64
import hashlib
import json
from importlib.resources import files
from string import Template
from typing import Any

from qe_core.base.errors import QEError
from qe_pipelines.storage.locations import Location, wrap_write_errors

_GENERATOR_MARKER = b'<meta name="generator" content="forum-qe">'


def render_page(content: dict[str, Any]) -> str:
    """Embed `content` as JSON with `<` escaped. The CSP allows only the page's own script and style."""
    page, style, script = (
        files(__package__).joinpath(f"page.{suffix}").read_text("utf-8") for suffix in ("html", "css", "js")
    )
    data = json.dumps(content, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return Template(page).substitute(
        style=style,
        script=script,
        style_hash=_compute_csp_hash(style),
        script_hash=_compute_csp_hash(script),
        data=data.replace("<", "\\u003c"),
    )


def write_page(content: dict[str, Any], file: Location) -> None:
    """Write the page. An existing file is overwritten only if it is an earlier report."""
    with wrap_write_errors(file):
        if file.is_directory() or (
            file.exists() and file.get_info().size and _GENERATOR_MARKER not in file.read_bytes()[:500]
        ):
            raise QEError(f"{file} exists and is not a forum-qe report. Give --output another file name.")
        file.parent.make_directory()
        file.write_bytes(render_page(content).encode())


def _compute_csp_hash(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
