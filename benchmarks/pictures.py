"""Make docs/page.png and docs/terminal.png from a stored run. It needs Chromium.

The run is shown as if it lay in .cudabox/runs, so that no path of the machine appears.
"""

import argparse
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from PIL import Image, ImageChops, ImageOps
from rich.console import Console
from rich.terminal_theme import TerminalTheme

from cudabox.model.errors import CudaboxError
from cudabox.model.record import RunRecord
from cudabox.report.formats import print_run
from cudabox.report.page import page
from cudabox.report.terminal import Terminal
from cudabox.runner.results.run_folder import RECORD_FILE, to_json
from cudabox.runner.results.stored_runs import open_run

REPOSITORY = Path(__file__).resolve().parents[1]
MOST_BYTES = 200_000
TERMINAL = """<!doctype html><meta charset="utf-8">
<body style="margin: 0; background: {background}; color: {foreground}">
<pre style="margin: 0; width: COLUMNSch; font: 13px/1.4 'DejaVu Sans Mono', monospace;
white-space: pre-wrap; word-break: break-all">{code}</pre>"""
COLOURS = ["181c23", "ff8d85", "6fd48a", "e8b95b", "7fb0ff", "cfa4ff", "6ccbe3", "e3e7ee"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a run's folder")
    parser.add_argument("--cell", help="the id of the cell to open; by default the first failure")
    parser.add_argument("--out", type=Path, default=REPOSITORY / "docs")
    parser.add_argument("--size", default="1400,900", help="of the page, in pixels")
    parser.add_argument("--columns", type=int, default=120, help="of the terminal")
    parser.add_argument("--dark", action="store_true", help="show the page in its dark colours")
    given = parser.parse_args()
    stored, out = open_run(given.run.resolve()), given.out.resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        record = relocate(stored)
        failed = [cell.id for cell in record.cells if cell.status == "failed"]
        cell = given.cell or next(iter(failed), None)
        if all(each.id != cell for each in record.cells):
            sys.exit("give --cell the id of one of the run's cells")
        pictures = {
            "page.png": shoot(page(record), given.size, f"#cell={quote(cell)}", given.dark),
            "terminal.png": terminal_picture(record, given.columns),
        }
    out.mkdir(parents=True, exist_ok=True)
    for name, picture in pictures.items():
        print(f"{out / name}: {(out / name).write_bytes(compress(picture)) / 1000:.0f} kB")


def relocate(record: RunRecord) -> RunRecord:
    """A copy under the current folder, with relative paths only."""
    source = Path(record.path).parent
    target = Path(".cudabox/runs", source.name)
    shutil.copytree(source, target)
    text = to_json(replace(record, lock=record.lock and f"recipes/{Path(record.lock).name}"))
    text = text.replace(str(source), str(target))
    if os.path.isabs(record.recipe.path):
        text = text.replace(record.recipe.path, f"recipes/{Path(record.recipe.path).name}")
    (target / RECORD_FILE).write_text(text)
    return open_run(target)


def terminal_picture(record: RunRecord, columns: int) -> Image.Image:
    console = Console(
        file=io.StringIO(), record=True, force_terminal=True, width=columns, highlight=False
    )
    print_run(Terminal(console), record)
    palette = [tuple(bytes.fromhex(colour)) for colour in COLOURS]
    html = console.export_html(
        theme=TerminalTheme(palette[0], palette[-1], palette),
        code_format=TERMINAL.replace("COLUMNS", str(columns)),
        inline_styles=True,
    )
    picture = shoot(html, f"{columns * 9},4000")
    drawn = ImageChops.difference(picture, Image.new("RGB", picture.size, palette[0])).getbbox()
    return ImageOps.expand(picture.crop(drawn), 20, palette[0])


def shoot(html: str, size: str, fragment: str = "", dark: bool = False) -> Image.Image:
    for private in (REPOSITORY, Path.home()):
        if re.search(rf"(?<![\w/.-]){re.escape(str(private))}/", html):
            sys.exit(f"the run mentions {private}, which must not be in a picture")
    source, target = Path("picture.html").resolve(), Path("picture.png").resolve()
    source.write_text(html, encoding="utf-8")
    command = ["chromium", "--headless", "--hide-scrollbars", "--disable-lcd-text"]
    command += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += ["--no-sandbox"] if os.getuid() == 0 else []  # it has none for root
    command += ["--force-dark-mode"] if dark else []
    command += [f"--user-data-dir={Path.cwd() / 'profile'}", f"--window-size={size}"]
    command += [f"--screenshot={target}", source.as_uri() + fragment]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    return Image.open(target).convert("RGB")


def compress(picture: Image.Image) -> bytes:
    for colours in (256, 128, 64, 32):
        file = io.BytesIO()
        picture.quantize(colours, Image.Quantize.MAXCOVERAGE).save(file, "PNG", optimize=True)
        if file.tell() < MOST_BYTES:
            return file.getvalue()
    sys.exit("the picture is too big: choose a smaller run or size")


if __name__ == "__main__":
    try:
        main()
    except CudaboxError as error:
        sys.exit(str(error))
