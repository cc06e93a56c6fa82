"""Turn compiler errors into edits of sources (*ports*), and apply file edits to a project."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from cudabox.analysis.diagnosis.diagnose import Found
from cudabox.mend.patching.architecture_lists import with_unique_variables
from cudabox.mend.patching.cpp import as_in_c
from cudabox.mend.patching.derived import derived_ports
from cudabox.mend.patching.device_properties import removed_fields
from cudabox.mend.patching.files import EditedFiles, FileEdit
from cudabox.mend.patching.guards import rewritten
from cudabox.mend.patching.own_copies import own_copies, own_lerp
from cudabox.mend.patching.own_nvcc import with_nvcc_of_other_files
from cudabox.mend.patching.ports import debug_synchronous, listed_ports
from cudabox.mend.patching.quoting import with_labels_kept
from cudabox.mend.patching.sites import ByHand, Rewrite, Site
from cudabox.mend.patching.torch_ports import torch_ports

# Each error is ported by the first of these functions that yields anything for it.
PORTERS: tuple[Callable[[Site], Iterable[Rewrite | ByHand]], ...] = (
    own_copies,
    own_lerp,
    removed_fields,
    debug_synchronous,
    listed_ports,
    torch_ports,
    derived_ports,
)


def answers_to(sites: Iterable[Site], found: Sequence[Found] = ()) -> Iterator[Rewrite | ByHand]:
    """Yield the ports for these errors, and the includes that their diagnoses name."""
    headers: dict[tuple[str, str], list[str]] = {}  # by the file and the line of the error
    for each in found:
        after_file = "".join(each.diagnosis.evidence).partition(each.file or ":")[2]
        line = re.search(r"[:(](\d+)", after_file)  # gcc's `a.cu:12` or nvcc's `a.cu(12)`
        wanted = [remedy.argument for remedy in each.remedies if remedy.verb == "header"]
        headers.setdefault((each.file, line[1] if line else ""), []).extend(wanted)
    for site in sites:
        answers = next(filter(None, (list(porter(site)) for porter in PORTERS)), [])
        yield from with_labels_kept(answers, site)
        if answers:
            continue
        needs_c_header = site.source.is_for_c_too and not site.error.scope  # no `std::` in the name
        for named in headers.get((site.error.place.file, str(site.line)), []):
            header = as_in_c(named) if needs_c_header else named
            label = f"include <{header}> in {site.source.path}"
            yield Rewrite(label, site.whole_line, includes=(header,))


def source_edit(answers: Iterable[Rewrite | ByHand], files: EditedFiles) -> FileEdit | None:
    """Combine the rewrites into one edit, which skips any file that has changed meanwhile."""
    rewrites = [each for each in answers if isinstance(each, Rewrite)]
    sources = {each.at.source.path: each.at.source for each in rewrites}
    new: dict[str, str] = {}
    # Headers come first, so that a source does not repeat an include that its header has gained.
    for path in sorted(sources, key=lambda path: not sources[path].is_header):
        in_file = [each for each in rewrites if each.at.source.path == path]
        new[path] = rewritten(sources[path], in_file, files.with_texts(new))
    rewrites = [each for each in rewrites if new[each.at.source.path] != each.at.source.text]

    def texts(files: EditedFiles) -> dict[str, str]:
        return {path: new[path] for path in new if files.text(path) == sources[path].text}

    label = "; ".join(dict.fromkeys(each.label for each in rewrites))
    notes = tuple(dict.fromkeys(each.note for each in rewrites if each.note))
    return FileEdit(label, texts, notes, True, result=tuple(new.values())) if rewrites else None


def file_edits_among(edits: Sequence[object]) -> list[FileEdit]:
    return [each for each in edits if isinstance(each, FileEdit)]


def edited(files: EditedFiles, edits: Sequence[object]) -> EditedFiles:
    for edit in file_edits_among(edits):
        for path, text in edit.texts(files).items():
            if not edit.is_needed:  # it edits build files, where it may have added a guard
                text = with_unique_variables(files, path, text)
                text = with_nvcc_of_other_files(files, path, text)
            files = files.with_texts({path: text})
    return files
