"""Two workers under each real launcher. scripts/test-launchers makes the place that these run in."""

import contextlib
import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
LEVIN = Path(os.environ.get("LEVIN_BUILD_DIR", ROOT / "build")) / "levin"
STEPS = 300

SLURM_CONF = """ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MailProg=/bin/true
StateSaveLocation={0}
SlurmdSpoolDir={0}
SlurmctldPidFile={0}/slurmctld.pid
SlurmdPidFile={0}/slurmd.pid
SlurmctldLogFile={0}/slurmctld.log
SlurmdLogFile={0}/slurmd.log
NodeName=localhost CPUs=2
PartitionName=all Nodes=localhost Default=YES
"""


def call(*words, environment=None):
    done = subprocess.run(
        list(map(str, words)),
        env=os.environ | (environment or {}),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done


def wait_until(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline, "it never came to that"
        time.sleep(0.05)


def weights(run):
    return (run / "model/model.safetensors").read_bytes()


def is_under_way(run):
    log = run / "metrics.csv"
    return log.exists() and len(log.read_text().splitlines()) > 2


@pytest.fixture(scope="module")
def pretrain(tmp_path_factory):
    corpus, draws = tmp_path_factory.mktemp("text") / "corpus.txt", random.Random(0)
    sentences = [" ".join(draws.choices("abcdefgh", k=9)) + ".\n" for _ in range(400)]
    corpus.write_text("\n".join("".join(sentences[i : i + 5]) for i in range(0, 400, 5)))
    flags = ["--seq-length", 32, "--batch-size", 8, "--steps", STEPS, "--threads", 1, "--accelerator", "cpu"]
    return lambda run: [str(word) for word in (LEVIN, "pretrain", "--input", corpus, "--output", run, *flags)]


@pytest.fixture(scope="module")
def unbroken(pretrain, tmp_path_factory):
    run = tmp_path_factory.mktemp("unbroken")
    call(*pretrain(run), "--workers", 2)
    return weights(run)


@pytest.fixture(params=["4", "5"])
def open_mpi(request):
    """Both versions have one binary interface, so one build of Levin serves."""
    prefix = Path(os.environ["LEVIN_OPEN_MPI_5"] if request.param == "5" else "/usr")
    variables = {"LEVIN_MPIRUN": str(prefix / "bin/mpirun")}
    if request.param == "5":
        variables["LD_LIBRARY_PATH"] = str(prefix / "lib")
    version = call(variables["LEVIN_MPIRUN"], "--version").stdout
    if f") {request.param}." not in version:
        pytest.skip(f"the system's Open MPI is not of version {request.param}")
    return variables


def test_workers_stop_at_a_signal_and_resume(pretrain, unbroken, open_mpi, tmp_path):
    command = [*pretrain(tmp_path), "--workers", "2", "--json"]
    with subprocess.Popen(command, env=os.environ | open_mpi, stderr=subprocess.PIPE, text=True) as job:
        wait_until(lambda: is_under_way(tmp_path) or job.poll() is not None)
        job.terminate()
        said = job.communicate()[1]
    assert job.returncode == 128 + signal.SIGTERM, said
    assert "-----" not in said, "the launcher adds remarks of its own"
    resumed = call(*command, environment=open_mpi)
    assert "resuming from step" in resumed.stderr
    assert json.loads(resumed.stdout)["workers"] == 2
    assert weights(tmp_path) == unbroken


def test_the_manuals_mpirun_line_leaves_each_worker_all_cores(pretrain, unbroken, open_mpi, tmp_path):
    line = next(line for line in (ROOT / "docs/workers.md").read_text().splitlines() if "mpirun -n" in line)
    flags = line.split(" levin ")[0].split()[3:]
    mpirun = [open_mpi["LEVIN_MPIRUN"], "--allow-run-as-root", "--oversubscribe", *flags, "-n"]
    open_mpi |= {"OMPI_MCA_oob_tcp_if_include": "lo"}  # There is no other interface here.
    assert int(call(*mpirun, 1, "nproc", environment=open_mpi).stdout) == int(call("nproc").stdout)
    call(*mpirun, 2, *pretrain(tmp_path), environment=open_mpi)
    assert weights(tmp_path) == unbroken


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm")
    (folder / "slurm.conf").write_text(SLURM_CONF.format(folder))
    variables = {"SLURM_CONF": str(folder / "slurm.conf")}
    with contextlib.ExitStack() as daemons:
        for name in ("slurmctld", "slurmd"):
            daemon = daemons.enter_context(subprocess.Popen([name, "-D"], env=os.environ | variables))
            daemons.callback(daemon.kill)
        wait_until(lambda: "idle" in call("sinfo", environment=variables).stdout)
        yield lambda *words: call(*words, environment=variables).stdout


def test_srun(pretrain, unbroken, slurm, tmp_path):
    result = json.loads(slurm("srun", "--mpi=pmix", "-n", 2, *pretrain(tmp_path), "--json"))
    assert result["workers"] == 2
    assert weights(tmp_path) == unbroken


def test_a_requeued_job_resumes(pretrain, unbroken, slurm, tmp_path):
    run, log = tmp_path / "run", tmp_path / "log"
    flags = ["--parsable", "--requeue", "--open-mode=append", "--ntasks=2", f"--output={log}"]
    job = slurm("sbatch", *flags, "--wrap", " ".join(["srun", "--mpi=pmix", *pretrain(run)])).strip()

    def state():
        return slurm("squeue", "--noheader", "--states=all", "--format=%T", "--jobs", job).strip()

    wait_until(lambda: is_under_way(run))
    slurm("scontrol", "requeue", job)
    wait_until(lambda: state() == "PENDING")
    slurm("scontrol", "update", f"JobId={job}", "StartTime=now")  # Slurm would hold it for two minutes.
    wait_until(lambda: state() in ("COMPLETED", "FAILED"))
    assert state() == "COMPLETED", log.read_text()
    assert "resuming from step" in log.read_text()
    assert weights(run) == unbroken
