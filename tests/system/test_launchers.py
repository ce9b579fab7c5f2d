"""Real launchers on one machine. Another node is a stand-in for ssh that passes on no variable."""

import os
import shutil
import socket
from pathlib import Path

import pytest

import team
from environments import cached_python
from support import DRIVE_RECORDER, JOBS, ROOT, rows

JOB = JOBS / "launched.py"

# Its `env` is not followed by the shim, as nothing is across a network.
SSH = """#!/bin/sh
while [ "$1" != node0 ] && [ "$1" != node1 ]; do shift; done
shift
AMPPROF_DISABLE=1 exec env -i PATH="$PATH" HOME="$HOME" OMP_NUM_THREADS=1 sh -c "$*"
"""
SAY_AND_COUNT = f"echo $MINE $LD_PRELOAD; echo count op 1 1 | {DRIVE_RECORDER} >/dev/null"


@pytest.fixture
def cluster(amp):
    (amp.folder / "bin").mkdir()
    (amp.folder / "bin/ssh").write_text(SSH)
    (amp.folder / "bin/ssh").chmod(0o755)
    amp.env.update(
        PATH=f"{amp.folder}/bin:{os.environ['PATH']}",
        HOME=str(amp.folder),
        OMPI_ALLOW_RUN_AS_ROOT="1",
        OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
    )
    return amp


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def installed(name, *arguments):
    return Path(cached_python(name, *arguments)).parent.parent


def free_port():
    with socket.create_server(("", 0)) as server:
        return server.getsockname()[1]


def assert_one_run(amp, ranks):
    (run,) = amp.runs()
    assert (run["status"], run["complete"]) == ("finished", True)
    assert (run["ranks"], run["world_size"]) == (ranks, ranks)


def assert_trained(amp, ranks):
    assert_one_run(amp, ranks)
    document = amp.show()
    assert document["run"]["steps"] == 3
    assert [
        (rank["rank"], *rows(rank, "aten::addmm").values()) for rank in document["by_rank"]
    ] == [(rank, (3, 3 * 2 * (rank + 1) * 64)) for rank in range(ranks)]


@pytest.mark.long
@pytest.mark.parametrize("strategy", ["ddp", "ddp_fork"])
def test_lightning(amp, strategy):
    amp("run", "--", amp.python, JOB, "lightning", strategy)
    assert_trained(amp, 2)


@pytest.mark.matrix
def test_a_script_that_spawns_its_ranks_where_the_variables_describe_its_node(amp):
    amp("run", "--", amp.python, JOB, "spawn", env={"RANK": 0, "WORLD_SIZE": 1})
    assert_trained(amp, 3)


@pytest.mark.matrix
def test_the_ranks_of_a_fake_group_are_not_missed(amp):
    run = amp.profile(JOB, "fake")["run"]
    assert (run["complete"], run["ranks"], run["world_size"]) == (True, 1, None)


@pytest.mark.long
def test_accelerate(amp):
    launch = "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes=2"
    port = f"--main_process_port={free_port()}"
    amp("run", "--", amp.python, *launch, port, JOB, "accelerate")
    assert_trained(amp, 2)


def test_deepspeeds_launcher_is_given_our_variables_with_the_users(cluster):
    (cluster.folder / ".deepspeed_env").write_text("MINE=kept\r\nLD_PRELOAD=libm.so.6")
    (cluster.folder / "deepspeed").write_text(
        "import os; print(open(os.environ['DS_ENV_FILE']).read().strip())"
    )
    variables = {"AMPPROF_TOKEN": "not-for-the-log", "AMPPROF_NAME": "$(touch obeyed)"}
    lines = cluster("run", "--", cluster.python, "deepspeed", env=variables).stdout.splitlines()
    given = dict(line.split("=", 1) for line in lines)
    assert given["LD_PRELOAD"] == f"libm.so.6:{cluster.build}/libampprof.so"
    assert (given["MINE"], given["AMPPROF_RUN_ID"]) == ("kept", cluster.runs()[0]["id"])
    assert not given.keys() & variables.keys()


@pytest.mark.long
def test_deepspeed_reaches_other_nodes_with_the_users_own_variables(cluster):
    program("pdsh")
    folder = installed("deepspeed", "--no-deps", "-r", ROOT / "scripts/requirements-deepspeed.txt")
    (packages,) = folder.glob("lib/*/site-packages")
    (cluster.folder / "hosts").write_text("node0 slots=1\nnode1 slots=1\n")
    (cluster.folder / ".deepspeed_env").write_text("DS_ACCELERATOR=cpu\nMINE=home\n")
    (cluster.folder / "work").mkdir()
    (cluster.folder / "work/job.sh").write_text(
        f'echo "node has $MINE $LD_PRELOAD"; exec {cluster.python} {JOB} by_variable RANK'
    )
    # The script writes its settings only after ampprof has started it.
    script = (
        "cd work && printf 'MINE=work\\r\\nLD_PRELOAD=libm.so.6' > .deepspeed_env && "
        f"{cluster.python} {folder}/bin/deepspeed --hostfile ../hosts --no_ssh_check "
        "--master_addr 127.0.0.1 --no_python --no_local_rank sh job.sh"
    )
    variables = {
        "PYTHONPATH": packages,
        "DS_ACCELERATOR": "cpu",
        "AMPPROF_TOKEN": "not-for-the-log",
        "AMPPROF_NAME": "$(touch obeyed)",
        "AMPPROF_BUDGET": "100%",
    }
    result = cluster("run", "--", "sh", "-c", script, env=variables)
    assert_trained(cluster, 2)
    assert result.stdout.count(f"node has work libm.so.6:{cluster.build}/libampprof.so") == 2
    assert "not-for-the-log" not in result.stdout + result.stderr
    assert not list(cluster.folder.rglob("obeyed"))


@pytest.fixture(params=["4", pytest.param("5", marks=pytest.mark.long)])
def open_mpi(request):
    if request.param == "4":
        mpirun = program("mpirun.openmpi")
    else:
        mpirun = installed("conda-openmpi", "openmpi=5") / "bin/mpirun"
    return mpirun, "--host", "localhost:1,node1:1", "--bind-to", "none", "-n", "2"


@pytest.mark.parametrize("open_mpi", ["4"], indirect=True)
@pytest.mark.long
def test_open_mpi_reaches_another_node(cluster, open_mpi):
    cluster("run", "--", *open_mpi, cluster.python, JOB, "by_variable", "OMPI_COMM_WORLD_RANK")
    assert_trained(cluster, 2)


@pytest.mark.parametrize(
    ("options", "variables"), [(["-x", "MINE"], {}), ([], {"OMPI_MCA_mca_base_env_list": "MINE"})]
)
def test_open_mpi_still_hands_on_the_users_variables(cluster, open_mpi, options, variables):
    command = *open_mpi, *options, "sh", "-c", SAY_AND_COUNT
    said = cluster("run", "--", *command, env={"MINE": "kept", **variables}).stdout
    assert said.splitlines() == [f"kept {cluster.build}/libampprof.so"] * 2
    assert_one_run(cluster, 2)


@pytest.mark.parametrize("where", ["tune", "option", "home"])
def test_a_list_of_open_mpi_4_that_cannot_be_added_to_is_left_as_it_is(cluster, where):
    mpirun = program("mpirun.openmpi")
    if " 4." not in cluster.bare(mpirun, "--version").stdout:
        pytest.skip("the system's Open MPI is not version 4")
    (cluster.folder / "tune").write_text("-x MINE\n")
    if where == "home":
        (cluster.folder / ".openmpi").mkdir()
        (cluster.folder / ".openmpi/mca-params.conf").write_text("mca_base_env_list = MINE\n")
    options = {"tune": ["--tune", "tune"], "option": ["--mca", "mca_base_env_list", "MINE"]}
    command = mpirun, "--host", "node1", *options.get(where, []), "sh", "-c", "echo $MINE"
    mine = {"MINE": "kept"}
    assert (
        cluster("run", "--", *command, env=mine).stdout == cluster.bare(*command, env=mine).stdout
    )


MPICH_HOSTS = "-hosts", "localhost,node1", "-localhost", "127.0.0.1", "-n", "2"


def test_mpich_under_the_wrapper(cluster):
    said = cluster("run", "--", program("mpiexec.mpich"), *MPICH_HOSTS, "sh", "-c", SAY_AND_COUNT)
    assert said.stdout.split() == [f"{cluster.build}/libampprof.so"] * 2
    assert_one_run(cluster, 2)


def test_mpich_with_a_wrapper_for_each_rank(cluster):
    cluster.daemon()
    wrapped = cluster.program, "run", "--", cluster.python, JOB, "by_variable", "PMI_RANK"
    cluster.bare(program("mpiexec.mpich"), *MPICH_HOSTS, *wrapped)
    assert_trained(cluster, 2)


def test_two_mpich_jobs_stay_two_runs(cluster):
    cluster.daemon()
    # A rank ends only once the other has begun, so that the two are alive together.
    script = (
        SAY_AND_COUNT + "; touch $0$PMI_RANK; until [ -e ${0}0 -a -e ${0}1 ]; do sleep 0.01; done"
    )
    for name in "ab":
        wrapped = cluster.program, "run", "--", "sh", "-c", script, name
        cluster.bare(program("mpiexec.mpich"), "-n", "2", *wrapped)
    assert [team.calls(cluster.show(run["id"])) for run in cluster.runs()] == [2, 2]


def test_a_node_that_cannot_reach_the_wrappers_folder_keeps_its_own_journal(amp):
    away = "AMPPROF_WRAPPER_HOST=head", "AMPPROF_JOURNALS=/absent", "AMPPROF_SOCKET=/absent/socket"
    node = f"AMPPROF_HOME={amp.folder}/node"
    amp("run", "--", "env", *away, node, DRIVE_RECORDER, input="count op 7 1\n")
    amp("import", amp.folder / "node/journals")
    assert team.calls(amp.show()) == 7
