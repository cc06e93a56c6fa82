"""What `--on slurm` decides without a cluster."""

import os
import pickle
import sys
from dataclasses import replace
from unittest.mock import MagicMock

import pytest
from support import open_store

from cudabox.context.settings import Settings, load_settings
from cudabox.engine.interface import Gpu
from cudabox.model.errors import EngineError, UsageError
from cudabox.model.gpu_need import GpuNeed
from cudabox.model.recipe import Step
from cudabox.recipe.matrix import expand
from cudabox.runner.plan.request import Request, accept
from cudabox.runner.plan.tree import Node, make_plan
from cudabox.runner.step.state import CachePolicy
from cudabox.slurm import commands, dispatcher
from cudabox.slurm.cluster import Cluster, parse_array_size, parse_machines
from cudabox.slurm.commands import JobStatus
from cudabox.slurm.grant import read_grant
from cudabox.slurm.journal import JobBegan, JournalReader, JournalWriter, StepStarted
from cudabox.slurm.queue import loss_of
from cudabox.slurm.shares import JobConfig, Share, divide
from cudabox.toolchain.interface import Spec

SPEC = Spec("12.9")
MACHINES = parse_machines(
    "c1|cpu*|8|16000|(null)\n"
    "c2|cpu*|2|64000|tmpdisk:100G\n"
    "g1|gpu|32|256000|gpu:a100:4(S:0,1),shard:a100:16\n"
    "g2|old|8|1|gpu:1(S:0),gpu:v100:1\n"
)


def node(*children, gpus=0, **fields):
    step = Step(name="step", run="true", where="here", gpu=bool(gpus), **fields)
    return Node(step=step, gpu_need=GpuNeed(gpus or 1), children=dict(enumerate(children)))


@pytest.fixture(autouse=True)
def _no_partition_from_outside(monkeypatch):
    monkeypatch.delenv("SBATCH_PARTITION", raising=False)


def cluster(**settings):
    flags = {f"slurm-{name.replace('_', '-')}": text for name, text in settings.items()}
    return Cluster(load_settings(flags), MACHINES, 1000)


def test_on_a_cluster_this_hosts_cores_and_daemon_decide_nothing():
    settings = load_settings({"on": "slurm", "slurm-cpus": 48})
    assert (settings.engine, settings.jobs) == ("bubblewrap", 48)
    settings = load_settings({"on": "slurm", "engine": "docker", "jobs": 1})
    assert (settings.engine, settings.jobs) == ("docker", 1)


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("on", "slrum", "did you mean `slurm`"),
        ("slurm-time", "30", "with its unit"),
        ("slurm-time", "1:00:00", "with its unit"),
        ("slurm-partition", "a\n#SBATCH --exclusive", "no spaces"),
        ("slurm-options", "-q debug", "long options"),
        ("slurm-options", "--comment='a\nrm x'", "long options"),
        ("slurm-options", "--comment='a", "No closing quotation"),
        ("slurm-options", "--mem=1G", "use slurm-memory"),
        ("slurm-gpu-options", "--requeue", "cudabox's to choose"),
        ("slurm-retries", "-1", "0 or more"),
    ],
)
def test_a_wrong_setting(name, text, said):
    with pytest.raises(UsageError, match=said):
        load_settings({name: text})


def test_a_wrong_partition_is_found_before_anything_runs():
    with pytest.raises(UsageError, match=r"slurm-gpu-partition: .* did you mean `gpu`"):
        cluster(gpu_partition="old,gpus")


@pytest.mark.parametrize(
    ("without", "said"),
    [("submitit", "pip install 'cudabox[slurm]'"), ("sbatch", "Slurm's commands on PATH")],
)
def test_what_this_host_lacks(bare_project, tmp_path, without, said):
    code = f"import sys; sys.modules['{without}'] = None; import cudabox.__main__"
    bare_project.program = [sys.executable, "-c", f"{code}; cudabox.__main__.main()"]
    bare_project.use_own_cache(tmp_path / "cache")
    bare_project.variables["PATH"] = str(tmp_path)
    bare_project.recipe("matrix: {cuda: 12.9}\nsteps: [{run: 'true'}]")
    run = bare_project.run("--on", "slurm", "--offline")
    assert run.code == 3
    assert said in run.json["error"]


@pytest.mark.parametrize(
    ("settings", "count", "said"),
    [
        ({}, 1, "partition cpu has a GPU (set slurm-gpu-partition to gpu or old)"),
        ({"partition": "gpu"}, 4, None),
        ({"gpu_partition": "old"}, 2, None),
        ({"gpu_partition": "gpu,old"}, 5, "partition gpu,old has 5 GPUs"),
        (
            {"gpu_partition": "gpu", "gpu_type": "h100"},
            1,
            "partition gpu has a GPU of type h100 (set slurm-gpu-type to a100 or v100)",
        ),
    ],
)
def test_gpus_that_no_job_could_get(settings, count, said):
    assert cluster(**settings).lack_of_gpus(count) == (said and f"no node of Slurm's {said}")


def test_settings_become_options():
    given = {"account": "lab", "time": "1h30m", "options": "--qos=low --exclusive --exclude=c9"}
    given |= {"gpu_partition": "gpu", "gpu_type": "a100", "gpu_options": "--qos=high"}
    build = cluster(**given).options_for(Share(SPEC, {}, bad_nodes=frozenset({"c1"})))
    test = cluster(**given).options_for(Share(SPEC, {}, gpus=2, bad_nodes=frozenset({"g1"})))
    assert build.items() >= {"account": "lab", "time": 90, "qos": "low", "exclusive": True}.items()
    assert not build.keys() & {"partition", "gres", "mem"}
    assert test.items() >= {"partition": "gpu", "gres": "gpu:a100:2", "qos": "high"}.items()
    assert (build["exclude"], test["exclude"]) == ("c9,c1", "c9")  # g1 is the only one


@pytest.mark.parametrize(
    ("settings", "declared", "least", "most"),
    [
        ({}, 2e9, 4 * 2e9 / 0.9, 10e9),
        ({}, 1e6, 4e9, 4.1e9),  # others may need more, and say nothing
        ({}, 8e9, 16000 << 20, 16000 << 20),  # all of the one node with so many CPUs
        ({"memory": "1GB"}, 2e9, 2e9 / 0.9, 3e9),
        ({"memory": "5GB"}, 2e9, 5e9, 5.1e9),
    ],
)
def test_the_memory_that_a_job_asks_for(settings, declared, least, most):
    share = Share(SPEC, {node(node(memory=int(declared)), node(gpus=1, memory=10**12)): None})
    assert least <= int(cluster(**settings).options_for(share)["mem"][:-1]) << 20 <= most


@pytest.mark.parametrize(
    ("config", "size"),
    [
        ("MaxArraySize            = 1001", 1001),
        ("MaxArraySize            = 0", 1),
        ("MaxArraySize = 1001\nSchedulerParameters = defer,max_array_tasks=50", 50),
    ],
)
def test_the_size_of_an_array(config, size):
    assert parse_array_size(config) == size


def test_a_share_ends_where_more_gpus_or_the_network_are_needed():
    settings = Settings()
    two, download, check = node(gpus=2), node(network=True), node()
    one = node(two, download, check, gpus=1)
    build, at_once = node(one), node(gpus=1)
    [share] = divide(SPEC, {build: "source", at_once: "source"})
    assert list(share.nodes(settings)) == [build]
    share.advance(build, "built", settings)
    [share] = divide(SPEC, share.later)
    assert (share.gpus, list(share.nodes(settings))) == (1, [at_once, one, check])
    assert download in share.nodes(replace(settings, slurm_network=True))
    share.advance(one, "tested", settings)
    assert share.later == {two: "tested", download: "tested"}


def test_a_login_in_the_settings_is_not_written_for_a_job(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDABOX_PIP_INDEX", "https://me:hunter2@index.invalid/simple")
    text = "matrix: {cuda: 12.9}\nsteps: [{run: 'true'}]"
    task = accept(Request(tmp_path / "recipe.yaml", flags={"on": "slurm"}, text=text))
    written = pickle.dumps(JobConfig.of("run", task, CachePolicy()))
    assert b"hunter2" not in written
    assert pickle.loads(written).settings_on_node() == task.settings


GPUS = [Gpu(index, f"GPU-{index}a", "H100", "sm_90", "580") for index in range(4)]


@pytest.mark.parametrize(
    ("granted", "visible", "shown", "used"),
    [
        ("2", "2", GPUS, ["GPU-2a"]),
        ("2", None, GPUS, ["GPU-2a"]),
        ("1,3", "GPU-1a,GPU-3a", GPUS, ["GPU-1a", "GPU-3a"]),
        ("2", "0", [replace(GPUS[2], index=0)], ["GPU-2a"]),  # under a device cgroup
        ("2", "2", [replace(GPUS[2], index=0)], ["GPU-2a"]),
        (None, None, GPUS, "0 granted"),
        (None, "0", GPUS, "0 granted"),
        ("0", "0", [], "0 of those shown"),
        ("0", "MIG-1a", GPUS[:1], "MIG"),
    ],
)
def test_a_job_uses_only_the_gpus_that_it_was_granted(granted, visible, shown, used):
    variables = {"SLURM_JOB_GPUS": granted, "CUDA_VISIBLE_DEVICES": visible}
    variables = {name: text for name, text in variables.items() if text}
    assert read_grant(variables, 0, shown).restrict(Settings(gpus="all")).gpus == "none"
    if isinstance(used, str):
        with pytest.raises(EngineError, match=used):
            read_grant(variables, 1, shown)
    else:
        assert read_grant(variables, 1, shown).restrict(Settings(gpus="all")).gpus == ",".join(used)


def test_running_out_of_a_jobs_memory_is_not_the_projects_failure():
    variables = {"SLURM_CPUS_ON_NODE": "4", "SLURM_MEM_PER_CPU": "1000"}
    grant = read_grant(variables, 0, ())
    assert grant.restrict(Settings()).memory_limit == (4000 << 20) * 9 // 10
    assert "slurm-memory" in grant.out_of_memory_reason(Settings())
    assert "slurm-memory" in grant.out_of_memory_reason(Settings(memory_limit=10**10))
    assert grant.out_of_memory_reason(Settings(memory_limit=10**9)) is None


@pytest.mark.parametrize(
    ("state", "reason", "has_progressed", "idle", "tries_again"),
    [
        ("PENDING", "Priority", False, 3000, None),
        ("PENDING", "QOSMaxJobsPerUserLimit", False, 0, None),
        ("PENDING", "ReqNodeNotAvail, UnavailableNodes:g1", False, 4000, False),
        ("PENDING", "QOSMaxWallDurationPerJobLimit", False, 0, False),
        ("PENDING", "InvalidAccount", False, 0, None),
        ("PENDING", "PartitionNodeLimit", False, 0, None),
        ("PENDING", "launch failed requeued held", False, 0, True),
        ("COMPLETING", "None", False, 5, None),
        ("COMPLETING", "None", False, 600, True),
        ("TIMEOUT", "TimeLimit", True, 0, True),
        ("TIMEOUT", "TimeLimit", False, 0, False),
        ("OUT_OF_MEMORY", "None", True, 0, False),
        ("GONE", "", False, 0, True),
    ],
)
def test_which_jobs_are_lost(state, reason, has_progressed, idle, tries_again):
    loss = loss_of(JobStatus(state, "", reason), has_progressed, idle, max_wait=60)
    assert (loss and loss.may_retry) is tries_again


@pytest.mark.parametrize("reason", ["BadConstraints", "PartitionConfig", "PartitionTimeLimit"])
def test_a_job_that_one_partition_refuses_may_run_in_another(reason):
    assert loss_of(JobStatus("PENDING", "", reason, "small,big"), False, 0, max_wait=60) is None
    assert "never start" in loss_of(JobStatus("PENDING", "", reason, "small"), False, 0, 60).what


def test_sbatch_and_squeue_reach_the_same_cluster(tmp_path, monkeypatch):
    pytest.importorskip("submitit")
    for name in ("sbatch", "squeue", "srun"):
        answer = "echo 'Submitted batch job 7 on cluster far'"
        (tmp_path / name).write_text(
            f"#!/bin/sh\necho $SLURM_CLUSTERS >{tmp_path}/{name}.saw\n{answer}"
        )
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("SLURM_CLUSTERS", "far")
    [job_id] = commands.submit(tmp_path / "jobs", {}, [print])
    commands.statuses("name")
    seen = {file.stem: file.read_text() for file in tmp_path.glob("*.saw")}
    assert (job_id, seen) == ("7", {"sbatch": "far\n", "squeue": "far\n"})


def test_a_journal_is_read_only_as_far_as_it_has_arrived(tmp_path):
    ours, theirs = [node(), node()], [node(), node()]
    reader, writer = (
        JournalReader(tmp_path / "journal", ours, None),
        JournalWriter(tmp_path / "journal", theirs),
    )
    writer.write(JobBegan("n1"))
    writer.write()
    whole_until = reader.path.stat().st_size
    writer.write(StepStarted(theirs[1]))
    written = reader.path.read_bytes()
    reader.path.write_bytes(written[:-1])
    assert reader.read() == [JobBegan("n1")]
    for arrived in (whole_until, len(written) - 9):  # NFS may show the size before the bytes
        reader.path.write_bytes(written[:arrived].ljust(len(written), b"\0"))
        assert reader.read() == []
    reader.path.write_bytes(written)
    assert reader.read() == [StepStarted(ours[1])]
    reader.path.unlink()
    with pytest.raises(FileNotFoundError):
        writer.write()


@pytest.fixture
def dispatch(tmp_path, monkeypatch):
    """Walks a plan of these steps with stand-ins, and returns its paths and what heard of them."""
    monkeypatch.setattr(dispatcher, "cluster_of", lambda store: cluster(gpu_partition="gpu"))

    def run(steps, listing, prepare=None):
        text = f"matrix: {{cuda: 12.9, kind: [a, b, c]}}\nsteps: {listing}"
        results = MagicMock()
        task = results.work.task = accept(
            Request(tmp_path / "r.yaml", text=text, allow=["network"])
        )
        results.work.plan = make_plan(task.recipe, expand(task.recipe))
        results.work.downloads.return_value = []
        steps.engine.memory, steps.engine.limits.memory = 1 << 40, None
        with open_store(tmp_path / "cache") as steps.store:
            dispatcher.SlurmExecutor().run(results, steps, prepare or MagicMock())
        return results.work.plan.paths, results

    return run


def nodes_of(method):
    return [call.args[0] for call in method.call_args_list]


def test_an_error_leaves_no_stop_behind_that_would_pass_for_a_deadline(dispatch):
    steps = MagicMock()
    with pytest.raises(UsageError):
        dispatch(steps, "[{run: make}]", MagicMock(side_effect=UsageError("no")))
    assert not steps.store.context.stop.requested


def test_cached_steps_need_no_job_and_a_fault_in_one_spares_the_others(dispatch):
    steps, hit = MagicMock(), MagicMock()
    steps.cached.side_effect = [hit, OSError("the cache cannot be read"), hit, hit, hit]
    listing = "[{run: make}, {run: make test}, {run: ./app, gpu: {count: 64}}]"
    (a, b, c), results = dispatch(steps, listing)
    assert nodes_of(results.finished) == [a[0], c[0], a[1], c[1]]
    assert (nodes_of(results.error), nodes_of(results.no_gpu)) == ([b[0]], [a[2], c[2]])


def test_a_download_runs_again_if_the_cache_has_lost_the_files_for_a_gpu_job(dispatch):
    steps = MagicMock()
    steps.cached = lambda node, state, can_run: (
        None if any(map(can_run, node.children.values())) else MagicMock(after=None)
    )
    steps.run.return_value.after = None
    paths, _ = dispatch(steps, "[{run: ./get, network: fetch}, {run: ./app, gpu: true}]")
    assert nodes_of(steps.run) == [path[0] for path in paths]
