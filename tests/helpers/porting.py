"""Run the rewriters of sources on a compiler's log, with no sandbox."""

import io
import textwrap

from cudabox.logs.log import Log
from cudabox.mend.patching.files import EditedFiles
from cudabox.mend.patching.proposals import answers_to, source_edit
from cudabox.mend.patching.sites import ByHand, sites_in
from cudabox.model.record import ToolchainRecord


class TextFiles(EditedFiles):
    def __init__(self, texts):
        self._edited, self._tree = dict(texts), {}
        self.names = self.paths = sorted(texts)

    def content(self, name, most=None):
        return self._edited[name].encode()[:most]

    def with_texts(self, texts):
        return TextFiles(self._edited | texts)


def ported(texts, log, cuda="13.2", tools="", folder="/work", found=()):
    """Return the texts after one round of ports for a log's errors, and what is left by hand."""
    files = TextFiles(texts)
    toolchain = ToolchainRecord("", "slim", cuda, cuda, "gcc 13.3", "debian12", "", tools=tools)
    read = Log(io.BytesIO(textwrap.dedent(log).encode()))
    answers = list(answers_to(sites_in(read, files, toolchain, folder), found))
    edit = source_edit(answers, files)
    by_hand = list(dict.fromkeys(each for each in answers if isinstance(each, ByHand)))
    return texts | (edit.texts(files) if edit else {}), by_hand
