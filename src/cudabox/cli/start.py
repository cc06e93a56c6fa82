"""The program's entry point. It imports next to nothing before it can answer Ctrl-C."""

import os
import signal
import sys

from cudabox.cli.json_wanted import wants_json

_INTERRUPTED = 130
_OUTPUT_ENCODING = "cudabox-output"


def start() -> None:
    # Until a command installs its own handler it has nothing to clean up. A KeyboardInterrupt in
    # the middle of an import could be lost, or come out as another error.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, _exit_at_once)
    if sys.getfilesystemencoding() != "utf-8":
        _restart_with_utf_8()

    from cudabox.cli.main import main
    from cudabox.cli.streams import replace_standard_streams

    replace_standard_streams(sys._xoptions.get(_OUTPUT_ENCODING))
    main()


def _exit_at_once(number: int, frame: object) -> None:
    try:
        os.write(2, b"cudabox: interrupted\n")
        if wants_json():
            os.write(1, b'{"format": 1, "error": "interrupted", "exit_code": %d}\n' % _INTERRUPTED)
    finally:
        os._exit(_INTERRUPTED)


def _restart_with_utf_8() -> None:
    """Restart Python in UTF-8 mode, as recipes and sandboxes are. Output keeps its encoding."""
    encoding = sys.stderr.encoding if sys.stderr else "utf-8"
    options = ["-X", "utf8", "-X", f"{_OUTPUT_ENCODING}={encoding}"]
    os.execv(sys.executable, [sys.executable, *options, *sys.orig_argv[1:]])
