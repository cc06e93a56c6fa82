"""`cudabox export`: work out all that a Dockerfile needs to run one cell without cudabox.

The base is the image that the Dockerfile starts from, by default NVIDIA's nearest to the cell.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from cudabox.engine.interface import Mount
from cudabox.model.components import LIBRARIES
from cudabox.model.errors import CudaboxError, UsageError
from cudabox.model.images import OFFICIAL_TEMPLATE, parse_template
from cudabox.model.recipe import HOST, NO_TOOLKIT, Cell, KnownFailure, Recipe
from cudabox.model.secrets import STAND_IN
from cudabox.model.supplies import DRIVER, SYSTEM_LIBSTDCXX, TOOLS_HOME, name_of
from cudabox.model.toolkit_sources import is_installed, uses_images
from cudabox.runner.plan.tree import Node, bind_variables
from cudabox.runner.plan.workload import Workload
from cudabox.runner.results.verdicts import known_failures
from cudabox.store.trees import Tree, load_tree
from cudabox.toolchain.interface import Spec
from cudabox.toolchain.toolchains import Toolchain
from cudabox.toolchain.toolkits.nearest_image import can_install, nearest_image, system_in


@dataclass(frozen=True)
class Compiler:
    name: str
    version: str
    is_named: bool  # by the recipe; if not, the base's own compiler may replace it
    carried: Mount | None = None  # its folder, to be packed if the base cannot install it
    links: Sequence[tuple[str, str]] = ()  # the symlinks that point into that folder


@dataclass(frozen=True)
class Export:
    recipe: Recipe
    cell: Cell
    cuda: str
    setup: str
    base: str
    extra_bases: Mapping[str, str]  # for each version under `extra-toolkits`
    compiler: Compiler | None  # None keeps the base's compiler
    steps: Sequence[Node]
    known_failures: Sequence[KnownFailure]
    source: Tree
    shipped_path: str | None  # an image's own PATH, for `setup: as-shipped`
    packages: Sequence[str]
    components: Sequence[str]
    libraries: Sequence[str]
    tools: Mount | None
    tools_glibc: int  # the tools need glibc 2.N or newer
    differences: Sequence[str] = ()  # sentences on how the export differs from the cell

    @property
    def gpus(self) -> int:
        return max((node.gpu_need.count for node in self.steps if node.step.gpu), default=0)

    @property
    def needs_gpu(self) -> bool:
        return any(node.step.gpu for node in self.steps)

    @property
    def needs_network(self) -> bool:
        return any(node.step.network for node in self.steps)

    @property
    def checks_compiles(self) -> bool:
        return any(node.step.check.compiles_cuda for node in self.steps)

    @property
    def secrets(self) -> list[str]:
        return sorted({name for node in self.steps for name in node.step.secrets})

    @property
    def caches(self) -> list[str]:
        return sorted({cache.place for node in self.steps for cache in node.caches})


def _with_secrets_left_out(node: Node) -> Node:
    """Turn each variable with a secret from --set into a `secret`, which `docker run` passes in."""
    kept = {name: text for name, text in node.variables.items() if not STAND_IN.search(text)}
    secrets = (*node.step.secrets, *sorted(node.variables.keys() - kept.keys()))
    return replace(node, variables=kept, step=replace(node.step, secrets=secrets))


class Exporter:
    """Works out a cell's `Export`, and notes each way in which that differs from the cell.

    It downloads the cell's toolchain only if the recipe alone does not tell enough.
    """

    def __init__(self, work: Workload) -> None:
        self._work = work
        work.only_cell()  # raises unless exactly one cell is selected
        self._steps = work.plan.paths[0]
        self._root = work.plan.roots[0]
        work.toolchains.check_resolved(self._root.toolchain)
        self._spec = work.toolchains.with_system(self._root.toolchain)
        self._uses_image = uses_images(work.task.toolkits)
        self._differences: list[str] = []

    def export(self, chosen_base: str | None) -> Export:
        work, spec, recipe = self._work, self._spec, self._work.task.recipe
        if spec.setup == NO_TOOLKIT:
            problem = f"an exported cell has its toolkit, and `setup: {NO_TOOLKIT}` has none"
            raise UsageError(problem, hint="choose another with --set setup=bare")
        system = spec.os
        if system == HOST:
            system = system_in(self._toolchain().record.os) or self._toolchain().record.os
        base, base_system = self._base(chosen_base, system)
        setup = "bare" if spec.setup == "as-shipped" and not self._uses_image else spec.setup
        variables: Mapping[str, str] = replace(spec, setup=setup).variables
        if setup == "as-shipped":  # the cell has its image's own variables
            variables, image = self._toolchain().variables, self._toolchain().record.image
            self._differences.append(f"The variables are those of `{image}`, whatever the base.")
        bind_variables(recipe, work.plan, self._root, variables)
        source = load_tree(work.store, work.source_of(self._root).tree)
        if source is None:
            raise CudaboxError("files went missing from the cache", hint="run again")
        [cell], names = work.plan.cells, [node.step.name for node in self._steps]
        extra_toolkits = recipe.extra_toolkits.values()
        export = Export(
            recipe=recipe,
            cell=cell,
            cuda=spec.cuda,
            setup=setup,
            base=base,
            extra_bases={version: self._extra_base(version, system) for version in extra_toolkits},
            compiler=self._compiler(base_system),
            steps=[_with_secrets_left_out(node) for node in self._steps],
            known_failures=known_failures(recipe, cell, names),
            source=source,
            shipped_path=variables["PATH"] if setup == "as-shipped" else None,
            packages=work.toolchains.packages(spec),
            components=work.toolchains.components(spec),
            libraries=self._libraries(),
            tools=self._tools(),
            tools_glibc=self._tools_glibc(),
        )
        return replace(export, differences=(*self._differences, *_single_container_notes(export)))

    def _toolchain(self) -> Toolchain:
        return self._work.toolchains.provide(self._root.toolchain)

    def _libraries(self) -> list[str]:
        wanted = [each for each in self._spec.supplies.libraries if name_of(each) in LIBRARIES]
        if DRIVER in map(name_of, self._spec.supplies.libraries):
            self._differences.append("The cell's own driver is left out: the machine's is used.")
        if SYSTEM_LIBSTDCXX in self._spec.supplies.libraries:
            self._differences.append("The system's libstdc++ is the base's, which may be newer.")
        if wanted:
            self._differences.append(
                f"The cell's {' and '.join(wanted)} must come with the base, in whatever version: "
                "NVIDIA's devel images have nccl, and those tagged cudnn have that too."
            )
        return [name_of(each) for each in wanted]

    def _tools(self) -> Mount | None:
        if not self._spec.supplies.has_tools:
            return None
        return next(each for each in self._toolchain().system.mounts if each.target == TOOLS_HOME)

    def _tools_glibc(self) -> int:
        """Return the N of the oldest glibc 2.N that runs the wheels and conda-forge (2.28)."""
        parts = self._toolchain().parts if self._spec.supplies.pip else {}
        wheels = parts["pip"].packages if "pip" in parts else ()
        tags = (re.findall(r"manylinux_2_([0-9]+)", each.file) for each in wheels)
        return max([28, *(min(map(int, each)) for each in tags if each)])

    def _cell_image(self, spec: Spec) -> str:
        """Name the cell's image without this machine's mirror, which others may not reach."""
        template = parse_template(self._work.task.needs.image or OFFICIAL_TEMPLATE)
        image = replace(template, tag=template.tag.format(cuda=spec.cuda, os=spec.os))
        digest = image.digest or self._work.store.context.pins.pinned("images", image.label)
        return f"{image.tagged}@{digest}" if digest else image.tagged

    def _base(self, chosen: str | None, system: str | None) -> tuple[str, str | None]:
        """Return the image to build on, and its system if that is known."""
        spec, note = self._spec, self._differences.append
        if self._uses_image:
            cell_image = self._cell_image(spec)
            if chosen is None or chosen == cell_image:
                return cell_image, system or system_in(cell_image)
            note(f"The base is `{chosen}`, where the cell has `{cell_image}`.")
            return chosen, system_in(chosen)
        toolkits = self._work.task.toolkits
        if chosen:
            note(f"The base is `{chosen}`, where the cell has a {toolkits} toolkit on {system}.")
            return chosen, system_in(chosen)
        image = nearest_image(spec.cuda, system or "")
        if not image.is_known:
            note(f"`{image.name}` is a guess: NVIDIA is not known to have published it.")
        elif image.cuda != spec.cuda:
            note(f"The base has CUDA {image.cuda}, where the cell has {spec.cuda}.")
        if image.os != system:
            note(
                f"The system is {image.os}, where the cell has {system}. So the C and C++ "
                "libraries and the packages are of other versions."
            )
        if not is_installed(toolkits):
            note(
                "The base has the whole toolkit, so a build that fails for want of a component "
                "may pass."
            )
        return image.name, image.os

    def _extra_base(self, version: str, system: str | None) -> str:
        toolchains, asked = self._work.toolchains, self._root.toolchain.os
        release = toolchains.versions.release(version, asked)
        if self._uses_image:
            return self._cell_image(toolchains.with_system(Spec(release, asked)))
        image = nearest_image(release, system or "")
        if image.cuda != release:
            self._differences.append(f"The extra toolkit is CUDA {image.cuda}, not {release}.")
        return image.name

    def _compiler(self, base_system: str | None) -> Compiler | None:
        """Have the base install the cell's compiler if it can, or else carry the compiler along."""
        spec, note = self._spec, self._differences.append
        is_named = spec.compiler is not None
        if self._uses_image and not is_named:
            return None
        name, version = spec.compiler or ("gcc", self._work.toolchains.supplier.gcc_of(spec.os))
        # To keep the system's libstdc++, carry the compiler: its package would bring a newer one.
        keeps_runtime = SYSTEM_LIBSTDCXX in spec.supplies.libraries
        if version is None or keeps_runtime or not can_install(base_system, name, version):
            toolchain = self._toolchain()  # this tells which compiler the cell really has
            name, release = toolchain.record.compiler.split()
            version = version if is_named and version else release.partition(".")[0]
            if keeps_runtime or not can_install(base_system, name, version):
                home = f"/opt/{name}-{release}"
                if mount := next((e for e in toolchain.system.mounts if e.target == home), None):
                    links = toolchain.system.links.items()
                    into_home = [(link, to) for link, to in links if to.startswith(f"{home}/")]
                    return Compiler(name, version, is_named, mount, into_home)
        major = version.partition(".")[0]
        if not can_install(base_system, name, major) and not self._uses_image:
            otherwise = "`docker build` fails" if is_named else "its own compiler is used"
            note(f"The base may not be able to install {name} {major}, and then {otherwise}.")
        elif is_named:
            note(f"The compiler is the base system's build of {name} {major}.")
        return Compiler(name, major, is_named)


def _single_container_notes(export: Export) -> list[str]:
    """Say what differs because the steps share a container, and have no sandbox each."""
    steps, notes = [node.step for node in export.steps], []
    if export.needs_gpu and not all(step.gpu for step in steps):
        notes.append(
            "With `--gpus`, every step sees the driver, so one that fails for want of "
            "`libcuda.so.1` may pass."
        )
    if export.gpus > 1 and len({node.gpu_need.count for node in export.steps if node.step.gpu}) > 1:
        notes.append("Every GPU step sees all the GPUs, not only as many as it asks for.")
    if export.needs_network and not all(step.network for step in steps):
        notes.append("Every step has the network, not only those that ask for it.")
    if any(step.fetch for step in steps):
        notes.append(
            "What a step fetches is not in the folder, so every run downloads it. Steps get the "
            "container's proxy, but none of your certificates or indexes."
        )
    if export.secrets:
        notes.append(
            f"{', '.join(f'`{name}`' for name in export.secrets)} must be set for `docker run`. "
            "Secrets are masked in the output, but `docker inspect` and `ps` show them."
        )
    if export.caches:
        notes.append(
            "The `caches` start empty, and are links that later steps may see too. To keep them, "
            "add `--volume NAME:/cudabox/caches`."
        )
    if export.recipe.mounts:
        targets = ", ".join(f"`{mount.target}`" for mount in export.recipe.mounts)
        notes.append(f"What the recipe mounts is not in the folder. Mount your own at {targets}.")
    return notes
