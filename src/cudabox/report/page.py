"""Renders a run as one self-contained HTML page, from the template and scripts in assets/."""

import base64
import hashlib
from importlib.resources import files

from cudabox.model.record import RunRecord
from cudabox.report import facts
from cudabox.report.grid import verdict
from cudabox.report.numbers import tables_of
from cudabox.report.page_data import page_data
from cudabox.report.plots import HEIGHT, WIDTH, plots
from cudabox.report.text import counted, printable, spans


def page(record: RunRecord) -> str:
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["printable"] = printable
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    style, script = _asset("page.css"), _asset("page.js")
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    return environment.from_string(_asset("page.html")).render(
        record=record,
        facts=facts,
        verdict=verdict,
        counted=counted,
        spans=spans,
        data=page_data(record),
        plots=plots(record.cells),
        plot_size=(WIDTH, HEIGHT),
        tables=tables_of(record.cells),
        style=style,
        script=script,
        policy=policy,
    )


def _asset(name: str) -> str:
    return (files("cudabox.report") / "assets" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
