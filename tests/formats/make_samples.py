"""Makes a sample of each format whose current version has none. `make format-samples` runs it.

The job runs in namespaces with a host name and a folder of their own, so that a sample tells
nothing of the machine that made it.
"""

import argparse
import gzip
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from formats import samples
from support import BUILD, JOBS, ROOT, Ampprof, compile_cupti_double

PLACE = Path("/mnt")
HOST = "node1"
LABELS = ["--model", "sample", "--model-version", "v1", "--name", "样本", "--tag", "team=formats"]
JOB = """
export WORLD_SIZE=2
RANK=0 "$PYTHON" model_versions.py bf16 3 fp32-head
RANK=1 "$PYTHON" gpu_double.py "$PWD" mixed
"""


def new_ampprof(name):
    (PLACE / name).mkdir()
    return Ampprof(BUILD, PLACE / name, os.environ["PYTHON"])


def record_job():
    with new_ampprof("job") as amp:
        nvidia = next(Path(os.environ["CUPTI_PYTHON"]).parents[1].glob("lib/*/*/nvidia"))
        compile_cupti_double(nvidia, amp.folder, version=130001, record=10)
        for script in ("model_versions.py", "gpu_double.py"):
            shutil.copy(JOBS / script, amp.folder)
        (amp.folder / "train.sh").write_text(JOB)
        return samples.record(amp, *LABELS, "--gpu", "always", "--", "sh", "-e", "train.sh")


def with_a_line_for_each_row(value, indent=""):
    """JSON whose changes are easy to review."""
    is_object = isinstance(value, dict)
    parts = value.values() if is_object else value if isinstance(value, list) else []
    if not any(isinstance(part, dict | list) and part for part in parts):
        return json.dumps(value, ensure_ascii=False)
    keys = [f"{json.dumps(key)}: " if is_object else "" for key in value]
    inner = indent + " "
    lines = [
        inner + k + with_a_line_for_each_row(v, inner) for k, v in zip(keys, parts, strict=True)
    ]
    start, end = "{}" if is_object else "[]"
    return f"{start}\n" + ",\n".join(lines) + f"\n{indent}{end}"


def save(sample, contents, document):
    shutil.rmtree(sample, ignore_errors=True)
    samples.put(
        sample, {f"{name}.gz": gzip.compress(data, mtime=0) for name, data in contents.items()}
    )
    text = with_a_line_for_each_row(samples.without_prose(document))
    (sample / "expected.json").write_text(text + "\n")


def make_samples(overwrite):
    private = [str(path) for path in (ROOT, BUILD, Path.home()) if path != Path("/")]
    private += [name for name in [socket.gethostname()] if name != HOST and len(name) > 4]
    socket.sethostname(HOST)
    subprocess.run(["mount", "-t", "tmpfs", "none", PLACE], check=True)
    made = 0
    for kind, contents in record_job().items():
        sample = samples.FOLDER / f"{kind}-{samples.version_of(kind, contents)}"
        if sample.exists() and not overwrite:
            print(f"{sample.name} exists, and stays as it is")
            continue
        for text in private:
            if any(text.encode() in content for content in contents.values()):
                sys.exit(f"{sample.name} was not made: it would hold '{text}'")
        with new_ampprof(kind) as amp:
            save(sample, contents, samples.read(amp, kind, contents))
        print(f"{sample.name} was made")
        made += 1
    sys.exit(0 if made else "Nothing was made. Only --overwrite replaces a sample.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--overwrite", action="store_true", help="replace the current samples")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.inside:
        unshare = ["unshare", "--map-root-user", "--mount", "--uts"]
        os.execvp(unshare[0], [*unshare, sys.executable, *sys.argv, "--inside"])
    make_samples(arguments.overwrite)


if __name__ == "__main__":
    main()
