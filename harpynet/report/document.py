"""The shell of a page that holds all that it shows. Its policy forbids any request."""

import base64
import hashlib
from importlib import resources

from harpynet.report.markup import Markup, tag


def document(title: str, package: str, name: str, *body: str | None) -> str:
    """The style and the script are the package's files `name`.css and `name`.js."""
    style, script = (
        Markup(resources.files(package).joinpath(f"{name}.{kind}").read_text("utf-8"))
        for kind in ("css", "js")
    )
    policy = (
        "default-src 'none'; img-src data:; media-src data:; "
        f"style-src {_digest(style)}; script-src {_digest(script)}"
    )
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", style),
    )
    whole = tag("html", head, tag("body", *body, tag("script", script)), lang="en")
    return f"<!doctype html>\n{whole}\n"


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
