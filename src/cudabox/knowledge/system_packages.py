"""The package or tool that has a program."""

from cudabox.knowledge.providers import Missing, providers_of


def package_with_program(name: str) -> str | None:
    return next(
        (e.name for e in providers_of(Missing("program", name)) if e.key == "packages"), None
    )


def tool_with_program(name: str) -> str | None:
    return next((e.name for e in providers_of(Missing("program", name)) if e.key == "tools"), None)
