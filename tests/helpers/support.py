"""Drives the real binaries, as a user would."""

import contextlib
import json
import os
import signal
import sqlite3
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

HELPERS = Path(__file__).parent
ROOT = HELPERS.parent.parent
BUILD = Path(os.environ.get("AMPPROF_BUILD", ROOT / "build"))
JOBS = HELPERS / "jobs"
PROGRAMS = HELPERS / "programs"
DRIVE_RECORDER = BUILD / "tests" / "drive_recorder"
PATIENCE_S = 400  # only a hang gets this far

LAUNCHER_VARIABLES = (
    *("AMPPROF_", "RANK", "WORLD_SIZE", "SLURM_", "OMPI_", "PMI_", "TORCHELASTIC_", "PADDLE_"),
    *("WANDB_", "MLFLOW_", "MASTER_", "PMIX_"),
)


def wait_for(condition, timeout=120):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never became true"
        time.sleep(0.02)
    return value


def process_state(pid):
    """The letter that ps shows, or None once the process has ended."""
    try:
        state = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if state == "Z" else state


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def rows(document, *names):
    """{(op, dtype, phase): (calls, flops)} for the named ops, or for all that should have FLOPs."""
    return {
        (row["op"], row["dtype"], row["phase"]): (row["calls"], row["flops"])
        for row in document["ops"]
        if (row["op"] in names if names else row["class"] in ("matmul", "conv", "attention"))
    }


def untimed(value):
    """Part of a document, without the times and the order by time, in which any two runs differ."""
    if isinstance(value, dict):
        timed = "time_ns", "time_share", "time", "step_seconds"
        return {key: untimed(item) for key, item in value.items() if key not in timed}
    if isinstance(value, list):
        return sorted(map(untimed, value), key=json.dumps)
    return value


def blind_spots(document):
    return {spot["kind"]: spot["detail"] for spot in document["blind_spots"]}


def blamed_line(script, case):
    lines = (JOBS / script).read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith(f"# blame: {case}"))


def compile_c(name, output, *flags):
    subprocess.run(["cc", "-D_GNU_SOURCE", PROGRAMS / name, "-o", output, *flags], check=True)
    return output


def compile_cupti_double(nvidia, folder, version, record):
    """Fills the folder that jobs/gpu_double.py takes. `nvidia` is that of NVIDIA's wheels."""
    flags = ["-shared", "-fPIC", "-pthread", "-isystem", nvidia / "cu13" / "include"]
    defines = [f"-DRECORD=CUpti_ActivityKernel{record}", f"-DVERSION={version}"]
    library = folder / "libcupti-double.so"
    compile_c("cupti_double.c", library, *flags, *defines, f"-Wl,-soname,{library.name}")
    compile_c("cupti_rival.c", folder / "librival.so", *flags, library)
    # The shim wants to see a library of this name. It needs nothing from it.
    compile_c(os.devnull, folder / "libcuda.so.double", *flags)


class Ampprof:
    def __init__(self, build, folder, python):
        self.build, self.folder, self.python = build, folder, python
        self.program = str(build / "ampprof")
        self.home = folder / "home"
        self.started = []
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(LAUNCHER_VARIABLES)}
        # Without cached bytecode, each job would spend seconds compiling PyTorch again.
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        self.env.update(
            AMPPROF_HOME=str(self.home),
            AMPPROF_HTTP="127.0.0.1:0",
            ASAN_OPTIONS=f"log_path={folder}/sanitizer",
            UBSAN_OPTIONS=f"log_path={folder}/sanitizer:print_stacktrace=1",
            GIT_CEILING_DIRECTORIES=str(folder.parent),
            GLOO_SOCKET_IFNAME="lo",
            OMP_NUM_THREADS="1",
            CUDA_VISIBLE_DEVICES="",
            PYTHONPATH=str(HELPERS / "site"),
            TORCHINDUCTOR_VEC_ISA_OK="0",  # or it spends many seconds trying instruction sets
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            # Each leads a group of its own, which its job may outlive it in.
            if process.returncode is None or process.returncode < 0:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            for stream in (process.stdin, process.stdout, process.stderr):
                if stream:
                    stream.close()
        # Some tests leave a home in which no daemon can run, and that is an error too.
        assert "did not stop" not in self("daemon", "stop", status=None).stderr
        reports = [path.read_text() for path in self.folder.glob("sanitizer.*")]
        assert not reports, "\n".join(reports)

    def _options(self, env, options):
        merged = {k: str(v) for k, v in {**self.env, **(env or {})}.items() if v is not None}
        return {"cwd": self.folder, "env": merged, "encoding": "utf-8", **options}

    def bare(self, *command, status=0, env=None, **options):
        """Runs any command to its end. A variable that is None in `env` is unset."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        result = subprocess.run(
            command, capture_output=True, timeout=PATIENCE_S, **self._options(env, options)
        )
        assert status is None or result.returncode == status, result.stdout + result.stderr
        return result

    def __call__(self, *arguments, **options):
        return self.bare(self.program, *arguments, **options)

    def start(self, *arguments, env=None, through=(), **options):
        """Starts ampprof in a session of its own, with pipes. `through` is a command before it."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            [*through, self.program, *arguments],
            bufsize=1,
            **self._options(env, {**pipes, "start_new_session": True, **options}),
        )
        self.started.append(process)
        return process

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--format", "json", **options).stdout)

    def show(self, *arguments):
        return self.json("show", *arguments)

    def runs(self, *arguments):
        return [item["run"] for item in self.json("runs", *arguments)["runs"]]

    def job(self, script, *arguments):
        return [self.python, str(JOBS / script), *arguments]

    def profile(self, script, *arguments, **options):
        """Runs a script from jobs/ under ampprof, and returns the run's document."""
        self("run", "--", *self.job(script, *arguments), **options)
        return self.show()

    def daemon(self):
        """Starts the daemon if need be, and returns its status."""
        return self.json("daemon", "start")

    def notes(self):
        """What the daemon keeps of all runs' notes."""
        with contextlib.closing(sqlite3.connect(self.daemon()["database"])) as database:
            return dict(database.execute("SELECT key, value FROM notes"))

    def journals(self):
        return sorted((self.home / "journals").glob("*.journal"))

    def kill_daemon(self):
        pid = self.daemon()["pid"]
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda: not process_state(pid))

    @contextlib.contextmanager
    def paused_daemon(self):
        pid = self.daemon()["pid"]
        os.kill(pid, signal.SIGSTOP)
        try:
            wait_for(lambda: process_state(pid) == "T")
            yield
            assert process_state(pid) == "T"
        finally:
            os.kill(pid, signal.SIGCONT)


def fetch(url, **options):
    """Returns the status, the headers and the body, even of an error."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        response = opener.open(urllib.request.Request(url, **options), timeout=PATIENCE_S)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.headers, response.read().decode()


def fetch_json(url):
    status, _, body = fetch(url)
    assert status == 200, body
    return json.loads(body)
