"""Filling the templates. Every value is escaped, unless it is a chart."""

from pathlib import Path

import jinja2

from erstwhile.artifacts import write_text

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("erstwhile.pages"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def size(count: float) -> str:
    """Bytes, for a person to read."""
    unit, name = next((pair for pair in ((1e9, "GB"), (1e6, "MB")) if count >= pair[0]), (1e3, "kB"))
    return f"{count / unit:,.1f} {name}"


_TEMPLATES.filters |= {"size": size, "number": "{:,.0f}".format}


def render(template: str, out: Path, **values: object) -> Path:
    write_text(out, _TEMPLATES.get_template(template).render(values))
    return out
