"""Diagnoses a missing dependency, and names the package, component or tool that provides it."""

from cudabox.analysis.diagnosis.reasoners.clue import Clue, Verdict
from cudabox.knowledge.providers import Missing, Provider, providers_of
from cudabox.logs.missing import missing_at
from cudabox.model.environment import PREFIX, WORK

_WITHOUT_PROVIDER = {
    "program": "Install it; in a recipe, under `tools`, `packages` or `components`.",
    "python": "Install it with pip in this environment; a PyTorch extension needs nvcc and "
    "--no-build-isolation. In a recipe, list it under `pip`, or build it in an earlier step.",
    "cmake": "Install its development package, or name its folder in CMAKE_PREFIX_PATH or "
    "{name}_DIR.",
    "pkg-config": "Install its development package, or name its folder in PKG_CONFIG_PATH.",
}


def missing_dependency(clue: Clue) -> Verdict | None:
    """Explain a missing program or package. Other reasoners handle compilers and linkers."""
    things = missing_at(clue.log, clue.at)
    if not things:
        return None
    missing = next(filter(providers_of, things), things[0])
    cause = {
        "program": f"`{missing.name}` is not installed, or not on PATH",
        "python": f"Python does not find the module {missing.name}",
        "cmake": f"the build does not find {missing.name}",
    }.get(missing.kind, f"the build does not find {missing}")
    if missing.name == "nvidia-smi":
        advice = "It comes with NVIDIA's driver, so install that; a container needs --gpus all."
        return Verdict("driver", cause, advice, missing.name)
    if (providers := providers_of(missing)) and not is_the_projects(clue, missing):
        return supplied(clue, cause, missing, providers[0])
    advice = _WITHOUT_PROVIDER.get(missing.kind, "Install its development package.")
    return Verdict("environment", cause, advice.replace("{name}", missing.name), missing.name)


def is_the_projects(clue: Clue, missing: Missing) -> bool:
    """Tell whether the project's work or install folder has the missing thing."""
    places = (place for name in missing.own_files for place in clue.witness.locate(name) or ())
    return any(place.startswith((f"{WORK}/", f"{PREFIX}/")) for place in places)


def supplied(clue: Clue, cause: str, missing: Missing, provider: Provider) -> Verdict:
    """Return a verdict whose advice names the provider, unless the thing is the project's own."""
    if clue.witness.has_own(missing, provider):
        cause = f"{missing} seems to be the project's own, and is not there yet"
        advice = (
            "Have the build make it first, or, if it is in a submodule, run "
            "`git submodule update --init --recursive`."
        )
        return Verdict("project", cause, advice, missing.name, is_weak=True)
    entry = f"in a recipe, add {provider.in_a_recipe}"
    if not provider.is_certain:
        advice = (
            "It may be the project's own, or in a submodule that is not checked out. Otherwise, "
            f"Debian's {provider.name} has something of that name; if that is it, {entry}."
        )
    elif provider.key == "packages":
        advice = f"Install {provider.name}, as Debian and Ubuntu call it; {entry}."
    else:
        advice = f"Install it; {entry}."
    if provider.folder:
        option = "-I" if missing.kind == "header" else "-L"
        flags = " ".join(option + folder for folder in provider.folder.split(":"))
        advice += f" It is then in a folder of its own, so the build needs {flags} too."
    is_guess = missing.kind == "header" and not provider.is_certain
    fix = f"component {provider.name}" if provider.key == "components" else ""
    return Verdict(
        "environment", cause, advice, missing.name, is_weak=is_guess, fix=fix, is_guess=is_guess
    )
