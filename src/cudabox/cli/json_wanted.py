"""Whether the command line asks for JSON, which must be known even if it cannot be parsed."""

import sys
from itertools import pairwise, takewhile


def wants_json() -> bool:
    words = list(takewhile(lambda word: word != "--", sys.argv[1:]))
    return "--json" in words or "--format=json" in words or ("--format", "json") in pairwise(words)
