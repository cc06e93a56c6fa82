"""The kinds of entry in the cache. Each has a subfolder of its name."""

from dataclasses import dataclass
from enum import Enum, auto

RECIPE_CACHES = "recipe-caches"
STEPS = "steps"
SEALS = "seals"
BLOBS = "blobs"
LOCKS = "locks"
SCRATCH = "tmp"

DIGEST = "[0-9a-f]{64}"
RUN_ID = "[0-9a-f]{16}"
_RATTLER_FILES = r"[0-9a-f]{8}\.(json|info\.json|lock|shards-cache-v1)|shards-v1"


class Proof(Enum):
    """What shows that cudabox, and not the user, made an entry, so that it may be removed."""

    SEAL = auto()  # it has a seal (the record of its files), or the lock it was built under
    CHECKSUM = auto()  # it ends in a checksum of its name and its text
    NAME = auto()  # there is nothing to go by but the form of its name


@dataclass(frozen=True)
class Kind:
    proof: Proof
    group: str | None = None  # its line in `cudabox cache`, if it is pruned by its last use
    names: str = DIGEST  # a pattern for the names of its entries
    enters_sandboxes: bool = False  # it is mounted, so damage to it can change a step's result
    owns_blobs: bool = False  # its entries refer to files in blobs/


KINDS = {
    "toolkits": Kind(Proof.SEAL, "toolkits", enters_sandboxes=True),
    "compilers": Kind(Proof.SEAL, "compilers", enters_sandboxes=True),
    "tools": Kind(Proof.SEAL, "tools", enters_sandboxes=True),
    "compiler-caches": Kind(Proof.SEAL, "compiler caches"),
    RECIPE_CACHES: Kind(Proof.SEAL, "recipes' caches"),
    "systems": Kind(Proof.SEAL, "base systems", enters_sandboxes=True),
    "images": Kind(Proof.SEAL, "images", enters_sandboxes=True),
    "programs": Kind(Proof.SEAL, "downloads", enters_sandboxes=True),
    "conda": Kind(Proof.SEAL, "downloads"),
    "wheels": Kind(Proof.SEAL, "downloads"),
    "archives": Kind(Proof.SEAL, "downloads"),
    "downloads": Kind(Proof.SEAL, "downloads"),
    "failed-installs": Kind(Proof.NAME, "downloads", names=r"[0-9a-f]{16}\.log"),
    "conda-index": Kind(Proof.NAME, "indexes", names=_RATTLER_FILES),
    "memos": Kind(Proof.CHECKSUM, "indexes"),
    "sources": Kind(Proof.CHECKSUM, "sources", owns_blobs=True),
    STEPS: Kind(Proof.CHECKSUM, "step results", owns_blobs=True),
    "docker": Kind(Proof.CHECKSUM),
    "docker-runs": Kind(Proof.NAME),
    SEALS: Kind(Proof.CHECKSUM, names=f"[a-z-]+-{DIGEST}"),
    BLOBS: Kind(Proof.NAME, names="[0-9a-f]{2}"),
    LOCKS: Kind(Proof.NAME, names="pruning|asking|measured|[a-z-]+-[0-9a-f]{16,}"),
    SCRATCH: Kind(Proof.NAME, names=RUN_ID),
}
