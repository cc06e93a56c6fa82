"""Docker when a daemon answers, and bubblewrap otherwise."""

from cudabox.engine.bubblewrap import Bubblewrap
from cudabox.engine.interface import Engine
from cudabox.model.errors import CudaboxError, EngineError
from cudabox.store.store import Store


def open_engine(store: Store) -> Engine:
    if store.settings.engine == "bubblewrap":
        return Bubblewrap(store)
    try:
        return _docker(store)
    except EngineError as no_docker:
        if store.settings.engine == "docker":
            raise
        try:
            return Bubblewrap(store)
        except CudaboxError as error:
            raise EngineError(
                f"{no_docker.message}, and {error.message}", hint=error.hint
            ) from None


def _docker(store: Store) -> Engine:
    try:
        from cudabox.engine.docker import Docker
    except ImportError:
        raise EngineError("the Docker SDK is missing", hint="pip install docker") from None
    return Docker(store)
