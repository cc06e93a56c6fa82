"""`cudabox export`."""

from pathlib import Path

from typer import Option

from cudabox.cli.invocation import Invocation
from cudabox.cli.options import shared, takes


@takes(
    **shared("recipe cells"),
    out=Option(
        "--out", "-o", metavar="FOLDER", help="A new or empty one. By default, NAME-export."
    ),
    base=Option(metavar="IMAGE", help="Build on this, not on the nearest of NVIDIA's images."),
    **shared("set allow as_json locked engine toolkits image offline"),
)
def export(
    invocation: Invocation, recipe: Path, out: Path | None = None, base: str | None = None
) -> int:
    """Write one cell as a folder that needs only `docker build` and `docker run`.

    It has a Dockerfile, the steps as a script, the sources and a README. No step runs now.
    """
    from cudabox.commands.export.export import Exporter
    from cudabox.commands.export.folder import check_free, write_export
    from cudabox.commands.images import check_image_name
    from cudabox.report.export import export_document, export_files, export_name, print_export

    check_image_name(base, "--base", may_have_digest=True)
    if out:
        check_free(out)
    with invocation.open_recipe(invocation.request(recipe)) as (_, work):
        folder = out or Path(export_name(work.task.recipe))
        check_free(folder)
        exported = Exporter(work).export(base)
        names = write_export(work.store, exported, export_files(exported), folder)
    invocation.show(print_export, exported, folder)
    invocation.print_json(export_document(exported, folder, names))
    return 0
