"""Installing, packaging and upgrading. Nothing here changes the machine's own folders."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from support import BUILD, ROOT, fetch, process_state, rows, wait_for

NOBODY = 65534
MATMUL = "torch.ones(2, 3).bfloat16() @ torch.ones(3, 5).bfloat16()"
MAPS_THE_SHIM = ["run", "-q", "--", "grep", "-q", "libampprof.so$", "/proc/self/maps"]


def make(amp, *arguments, tree=ROOT, **options):
    build = [f"BUILD={os.path.relpath(BUILD, ROOT)}"] if tree == ROOT else []
    env = dict.fromkeys(["MAKEFLAGS", "BUILD", "PREFIX", "DESTDIR"])
    return amp.bare("make", "-s", "-C", tree, *build, *arguments, env=env, **options)


def files(folder):
    return {path for path in folder.rglob("*") if not path.is_dir()}


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def as_plain_user(amp, home):
    """The words that run a command without root. Root's Python and the test's folder may lie in
    folders that others cannot enter, so a mount namespace shows that user just those."""
    if os.geteuid():
        return []
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("root cannot make a mount namespace here")
    os.chown(home, NOBODY, NOBODY)
    amp.folder.chmod(0o755)
    ask = "import sys; print(sys.prefix, sys.base_prefix, sep='\\n')"
    shown = [amp.folder, *map(Path, amp.bare(amp.python, "-c", ask).stdout.splitlines())]
    closed = {up for path in shown for up in path.parents if not up.stat().st_mode & 1}
    # The descriptors still lead to the folders once those are covered.
    opened = list(enumerate((shlex.quote(str(path)) for path in shown), 3))
    script = [
        *(f"exec {fd}<{path}" for fd, path in opened),
        *(
            f"mkdir -p {path}; mount -t tmpfs -o mode=755 none {path}"
            for path in map(shlex.quote, sorted(map(str, closed)))
        ),
        *(f"mkdir -p {path}; mount -c --bind /proc/self/fd/{fd} {path}" for fd, path in opened),
        f'exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups "$@"',
    ]
    return ["unshare", "--mount", "bash", "-ec", "\n".join(["umask 022", *script]), "-"]


def profile_as_plain_user(amp, prefix):
    home = amp.folder / f"home-{prefix.name}"
    home.mkdir()
    (home / "train.py").write_text(f"import os, torch\nassert os.geteuid()\n{MATMUL}\n")
    script = """cd; trap 'ampprof daemon stop >&2' EXIT
        ampprof run -- "$1" train.py && ampprof show --format json"""
    variables = [f"HOME={home}", f"PATH={prefix}/bin:/usr/bin:/bin", "AMPPROF_HTTP=127.0.0.1:0"]
    user = [*as_plain_user(amp, home), "env", "-i", *variables]
    document = json.loads(amp.bare(*user, "sh", "-c", script, "-", amp.python).stdout)
    assert rows(document) == {("aten::mm", "bf16", "forward"): (1, 60)}
    assert (home / ".local/share/ampprof/ampprof.db").stat().st_uid != 0


@pytest.mark.long
def test_a_plain_user_profiles_a_job_from_a_fresh_clone_and_from_the_package(amp):
    need("dpkg-deb", "dpkg-shlibdeps")
    clone, local, unpacked = (amp.folder / name for name in ("clone", "local", "unpacked"))
    shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".*", "build", "tests"))
    # A strict umask must not keep other users from what was installed.
    make(amp, "install", f"PREFIX={local}", "CFLAGS=-O0", tree=clone, umask=0o077)
    package = clone / make(amp, "deb", tree=clone, umask=0o077).stdout.strip()
    amp.bare("dpkg-deb", "--extract", package, unpacked)
    depends = amp.bare("dpkg-deb", "--field", package, "Depends").stdout.strip()
    shutil.rmtree(clone)

    profile_as_plain_user(amp, local)
    profile_as_plain_user(amp, unpacked / "usr")

    headers = amp.bare("readelf", "-d", *(unpacked / "usr/lib/ampprof").iterdir()).stdout
    libraries = set(re.findall(r"Shared library: \[(lib.*)\]", headers))
    packages = [entry.split()[0] for entry in depends.split(",")]
    provided = {Path(path).name for path in amp.bare("dpkg", "-L", *packages).stdout.split()}
    assert "libnanomsg.so.5" in libraries
    assert libraries <= provided


def test_destdir_holds_everything_and_uninstall_takes_only_that(amp):
    stage, prefix = amp.folder / "stage", amp.folder / "never made"
    root = Path(f"{stage}{prefix}")
    (root / "bin").mkdir(parents=True)
    (root / "bin/other").touch()
    make(amp, "install", f"DESTDIR={stage}", f"PREFIX={prefix}")
    assert not prefix.exists()
    assert files(stage) == files(root)
    assert not [path for path in files(stage) if bytes(stage) in path.read_bytes()]
    versions = [amp.bare(root / "bin" / name, "--version") for name in ("ampprof", "ampprofd")]
    assert re.fullmatch(
        r"ampprof (\d+\.\d+\.\d+)\nampprofd \1\n", "".join(v.stdout for v in versions)
    )

    make(amp, "uninstall", f"DESTDIR={stage}", f"PREFIX={prefix}")
    assert files(stage) == {root / "bin/other"}
    assert not list(stage.rglob("ampprof*"))


def test_a_prefix_that_cannot_be_written_is_named(amp):
    (amp.folder / "file").touch()
    result = make(amp, "install", f"PREFIX={amp.folder}/file/below", status=2)
    assert f"Cannot install {amp.folder}/file/below/" in result.stderr


@pytest.mark.parametrize("how", ["moved", "linked", "copied"])
def test_the_client_finds_its_parts_wherever_they_are(amp, how):
    prefix, place = amp.folder / "first", amp.folder / "my tools: 'v2' $LIB"
    make(amp, "install", f"PREFIX={prefix}")
    if how == "linked":
        (place / "bin").mkdir(parents=True)
        (place / "bin/ampprof").symlink_to(prefix / "bin/ampprof")
    else:
        shutil.copytree(prefix, place, symlinks=how == "moved")
        shutil.rmtree(prefix)
    program = place / "bin/ampprof"
    assert amp.bare(program, *MAPS_THE_SHIM).stderr == ""
    status = json.loads(amp.bare(program, "daemon", "status", "--format", "json").stdout)
    assert Path(f"/proc/{status['pid']}/exe").resolve().is_relative_to(amp.folder)

    shim = Path(amp.bare(program, "paths", "shim").stdout.removesuffix("\n"))
    assert shim.resolve().is_relative_to(amp.folder)
    assert not re.search("[ :$]", str(shim))
    if shim.is_symlink():
        shim.unlink()


def test_the_units_are_valid_and_start_the_installed_daemon(amp):
    need("systemd-analyze")
    prefix = amp.folder / "100% mine"
    make(amp, "install", f"PREFIX={prefix}")
    units = list(prefix.rglob("ampprofd.service"))
    assert len(units) == 2
    for unit in units:
        copy = shutil.copy(unit, amp.folder)
        verify = ["systemd-analyze", "verify", "--man=no", copy]
        assert "ampprofd" not in amp.bare(*verify).stderr
    make(amp, "uninstall", f"PREFIX={prefix}")
    assert f"{prefix}/lib/ampprof/ampprofd" in amp.bare(*verify, status=1).stderr


def install_other_version(amp, version):
    """Installs this build under another version number, and gives the prefix."""
    prefix = amp.folder / "prefix"
    make(amp, "install", f"PREFIX={prefix}")
    own = amp("--version").stdout.split()[1].encode()
    other = version.encode().ljust(len(own), b"0") if version else own
    for path in (prefix / "lib/ampprof").iterdir():
        path.write_bytes(path.read_bytes().replace(own + b"\0", other + b"\0") + b"other")
    amp.program = str(prefix / "bin/ampprof")
    return prefix


def test_an_upgrade_harms_no_running_job_and_the_old_daemon_is_noticed(amp):
    prefix = install_other_version(amp, "0.0.1")
    settings = {"AMPPROF_HTTP": "127.0.0.2:0"}
    old = amp.json("daemon", "start", env=settings)
    child = f"import subprocess; subprocess.run({MAPS_THE_SHIM[3:]}, check=True)"
    script = f"import torch; {MATMUL}; print(flush=True); input(); {MATMUL}; {child}"
    job = amp.start("run", "-q", "--", amp.python, "-c", script)
    job.stdout.readline()
    assert amp("runs").stderr == ""

    make(amp, "install", f"PREFIX={prefix}")
    for command in (["runs", "--format", "json"], ["edit", "--name", "n"], ["daemon", "status"]):
        notice = amp(*command).stderr
        assert notice.count(f"daemon is version {old['version']}, older than") == 1
        assert "'ampprof daemon restart'" in notice

    new = amp.json("daemon", "restart", env=dict.fromkeys(settings))
    assert not process_state(old["pid"])
    assert new["version"] != old["version"]
    assert new["url"].startswith("http://127.0.0.2:")
    assert amp("runs").stderr == ""
    assert (job.communicate("\n"), job.returncode) == (("", ""), 0)
    assert rows(amp.show()) == {("aten::mm", "bf16", "forward"): (2, 120)}


@pytest.mark.parametrize(("version", "notice"), [(None, "another build"), ("9.0.0", None)])
def test_another_build_is_noticed_and_a_newer_daemon_is_not(amp, version, notice):
    install_other_version(amp, version)
    amp.daemon()
    said = amp.bare(BUILD / "ampprof", "runs").stderr
    assert notice in said if notice else said == ""


def test_two_installations_share_a_history_through_the_newer_daemon(amp):
    install_other_version(amp, "0.0.1")
    old, new = amp.program, str(BUILD / "ampprof")
    first = amp.json("daemon", "start", env={"AMPPROF_NAME": "the daemon's"})
    waiting = amp.start("run", "-q", "--model", "old", "--", "sh", "-c", "echo; read line")
    waiting.stdout.readline()

    told = amp.bare(new, "run", "-q", "--model", "new", "--", "sh", "-c", "echo $AMPPROF_NAME")
    assert (told.stdout, told.stderr) == ("\n", "")
    assert not process_state(first["pid"])
    newer = amp.daemon()["version"]
    assert newer != first["version"]
    assert (waiting.communicate("\n"), waiting.returncode) == (("", ""), 0)

    amp("daemon", "stop")
    assert amp("run", "-q", "--model", "later", "--", "true").stderr == ""
    assert amp.daemon()["version"] == newer
    for amp.program in old, new:
        listed = [(run["model"], run["status"]) for run in amp.runs()]
        assert listed == [(model, "finished") for model in ("later", "new", "old")]


def test_a_newer_installation_that_is_gone_is_not_missed(amp):
    prefix = install_other_version(amp, "9.0.0")
    amp.daemon()
    amp("daemon", "stop")
    (prefix / "lib/ampprof/ampprofd").unlink()
    amp.program = str(BUILD / "ampprof")
    assert amp.daemon()["version"] in amp("--version").stdout


def test_installing_the_same_build_again_needs_no_restart(amp):
    make(amp, "install", f"PREFIX={amp.folder}")
    amp.program = str(amp.folder / "bin/ampprof")
    amp.daemon()
    make(amp, "install", f"PREFIX={amp.folder}")
    assert amp("runs").stderr == ""


def test_a_supervisors_daemon_is_left_to_it(amp):
    prefix = install_other_version(amp, "0.0.1")
    daemon = amp.start("daemon", "start", "--foreground")
    wait_for(lambda: amp("daemon", "status", status=None).returncode == 0)
    make(amp, "install", f"PREFIX={prefix}")
    assert "systemctl restart ampprofd" in amp("runs").stderr
    assert "under a supervisor" in amp("daemon", "restart", status=1).stderr
    assert daemon.poll() is None


def test_a_restart_keeps_the_token_until_another_is_given(amp):
    def statuses(daemon):
        url = f"{daemon['url']}/api/v1/runs"
        return [fetch(url, headers={"Authorization": f"Bearer {each}"})[0] for each in (old, new)]

    old, new = "old" * 8, "new" * 8
    amp("daemon", "start", env={"AMPPROF_TOKEN": old})
    assert statuses(amp.json("daemon", "restart")) == [200, 401]
    (amp.folder / "token").write_text(new)
    amp("daemon", "restart", env={"AMPPROF_TOKEN_FILE": "token"})
    assert statuses(amp.json("daemon", "restart", cwd="/")) == [401, 200]
