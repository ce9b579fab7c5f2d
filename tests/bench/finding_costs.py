"""The time and memory that a finding states, against what its remedy saves in a bare process.

The stated time is the finding's share of op time, times the op time of a step. The saved time is
the difference of the two models' median steps, which they take in turn.
"""

import json
import subprocess
import sys

from overhead import AMPPROF, HERE, read_run, temporary_home

JOB = [sys.executable, str(HERE.parent / "helpers" / "jobs" / "costly_faults.py")]
FAULTS = "explicit-cast", "recast", "fp64", "attention-fallback", "autocast-disabled"
STEPS = 20


def measure(fault: str) -> None:
    subprocess.run([AMPPROF, "run", "-q", "--", *JOB, fault, str(STEPS)], check=True)
    run = read_run("latest", STEPS)
    [finding] = [each for each in run["findings"] if each["reason"] == fault]
    stated_ms = finding["time_share"] * sum(op["time_ns"] or 0 for op in run["ops"]) / STEPS / 1e6
    command = [*JOB, fault, "savings", str(STEPS)]
    saved = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    print(f"  {fault:20}{stated_ms:8.1f} ms{saved['seconds'] * 1000:8.1f} ms", end="")
    print(f"{finding['memory_bytes'] / 1e6:10.1f} MB{saved['bytes'] / 1e6:8.1f} MB", end="")
    doubts = b"may gain no time" in subprocess.check_output([AMPPROF, "show"])
    print("  the summary doubts a gain" if doubts else "", flush=True)


def main() -> None:
    print(f"\n{'':22}{'stated':>11}{'saved':>11}{'stated':>13}{'saved':>11}")
    with temporary_home():
        for fault in FAULTS:
            measure(fault)


if __name__ == "__main__":
    main()
