"""A real job's timeline, and the changes of precision in it."""

import itertools
import json
import os
import re
import signal

import pytest

from support import wait_for

pytestmark = pytest.mark.matrix

TRAINING = """
from torch import nn
torch.manual_seed(0)
net = nn.ModuleDict({"body": nn.Linear(8, 8), "head": nn.Linear(8, 8), "teacher": nn.Linear(8, 8)})
optimizer, data = torch.optim.SGD(net.parameters(), lr=1e-3), torch.ones(4, 8)
def in_dtype(dtype, part, x):
    with torch.autocast("cpu", dtype=dtype or torch.bfloat16, enabled=bool(dtype)):  # here
        return net[part](x).float()
def train(body=torch.bfloat16, head=torch.bfloat16, rows=4, passes=1):
    for _ in range(passes):
        in_dtype(head, "head", in_dtype(body, "body", torch.ones(rows, 8))).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
def evaluate(gradients=False, dtype=None):
    with torch.set_grad_enabled(gradients):
        for _ in range(20):
            in_dtype(dtype, "head", in_dtype(dtype, "body", data))
low = torch.bfloat16
"""
LINE = next(n for n, text in enumerate(TRAINING.splitlines(), 1) if text.endswith("# here"))


def script(steps, *lines):
    return TRAINING + f"for step in range(1, {steps + 1}):\n" + "".join(f"    {x}\n" for x in lines)


def changes(document, *keys):
    keys = keys or ("step", "from", "to")
    return [tuple(change[key] for key in keys) for change in document["precision_changes"]]


def coverage_at(document):
    return {point["step"]: point["coverage"] for point in document["timeline"]}


def test_a_late_switch_keeps_its_step_and_line_in_a_thinned_timeline(forks):
    path, document = forks.run(script(1000, "train(*[low if step < 891 else None] * 2)"))
    assert changes(document) == [(891, "bf16", "fp32")]
    assert changes(document, "reason", "file", "line") == [("autocast-disabled", str(path), LINE)]
    assert {(each["first_step"], each["line"]) for each in document["findings"]} == {(891, LINE)}
    points = coverage_at(document)
    assert list(points) == sorted({1, *range(4, 1001, 4), 890, 891})
    assert all(coverage == (step < 891) for step, coverage in points.items())
    times = [point["time"] for point in document["timeline"]]
    assert times == sorted(times) and document["run"]["started"] <= times[0]
    assert all(point["step_seconds"] > 0 for point in document["timeline"])

    sentence = "precision changed at step 891, from bf16 to fp32, and coverage fell from 100% to 0%"
    drawn = forks.amp("show", path.stem, "--by", "step").stdout
    assert re.search(rf"^{sentence}: autocast-disabled .*{path.name}:{LINE}$", drawn, re.M)
    assert re.search(r"^ *\d+-890 +100% +█{16} ", drawn, re.M)
    assert re.search(r"^ *891-\d+ +0% .* bf16 → fp32$", drawn, re.M)
    assert len(drawn.splitlines()) < 45
    header, *rows = forks.amp("show", path.stem, "--by", "step", "--format", "csv").stdout.split()
    assert header == "step,time,step_seconds,coverage,loss_scale,skipped_steps"
    assert [int(row.split(",")[0]) for row in rows] == list(points)


CHANGES = {
    "one layer, and back": (
        ["train(head=None if 10 <= step < 14 else low)"],
        [(10, "bf16", "fp32", "head", LINE), (14, "fp32", "bf16", "head", LINE)],
    ),
    "a warm-up in fp32": (
        ["train(body=low if step > 5 else None)"],
        [(6, "fp32", "bf16", "body", LINE)],
    ),
    "within low precision": (
        ["train(head=torch.float16 if step > 9 else low)"],
        [(10, "bf16", "fp16", "head", None)],
    ),
    "right after an evaluation and a short round": (
        [
            "step == 10 and evaluate(gradients=True, dtype=low)",
            "train(head=low if step < 10 else None, passes=1 if step == 9 else 4)",
        ],
        [(10, "bf16", "fp32", "head", LINE)],
    ),
    "in a teacher": (
        ["with torch.no_grad(): in_dtype(low if step < 10 else None, 'teacher', data)", "train()"],
        [(10, "bf16", "fp32", "teacher", LINE)],
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_placed(forks, name):
    lines, expected = CHANGES[name]
    _, document = forks.run(script(20, *lines))
    assert changes(document, "step", "from", "to", "module", "line") == expected


NO_CHANGES = {
    "an evaluation in fp32": ["step % 5 == 1 and evaluate()", "train()"],
    "one with gradients": ["step % 7 == 0 and evaluate(gradients=True)", "train()"],
    "one in each step from some on": ["step > 9 and evaluate()", "train()"],
    "growing inputs and rounds": ["train(head=None, rows=step, passes=1 + step // 10)"],
    "steps that take turns": ["train(*[low if step % 3 else None] * 2)"],
}


@pytest.mark.parametrize("name", NO_CHANGES)
def test_what_only_looks_like_one_is_none(forks, name):
    path, document = forks.run(script(30, *NO_CHANGES[name]))
    assert changes(document) == []
    assert "precision changed" not in forks.amp("show", path.stem).stdout
    if name == "an evaluation in fp32":
        assert coverage_at(document) == dict.fromkeys(range(1, 31), 1)


def test_a_job_that_never_stops_changing_keeps_room_for_a_lasting_change(forks):
    flapping = "dtype = None if step > 1400 or step < 1000 and step // 4 % 2 else low"
    _, document = forks.run(script(1500, flapping, "train(dtype, dtype)"))
    assert changes(document)[:2] == [(4, "bf16", "fp32"), (8, "fp32", "bf16")]
    assert changes(document)[-1] == (1401, "bf16", "fp32")
    assert len(document["timeline"]) <= 512


def test_the_scale_and_the_skips_are_those_of_their_steps(forks):
    source = """
weight = torch.ones(4, 4, requires_grad=True)
optimizer, truth = torch.optim.SGD([weight], lr=1e-3), []
scaler = torch.amp.GradScaler("cpu", 8.0, growth_interval=5)
for step in range(1, 21):
    before = scaler.get_scale()
    with torch.autocast("cpu", dtype=torch.float16):
        loss = (torch.ones(4, 4) @ weight).float().sum() * (1e6 if step in (3, 12, 20) else 1)
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad()
    truth.append([scaler.get_scale(), int(scaler.get_scale() < before)])
print(truth)
"""
    path, document = forks.run(source)
    seen = [[point["loss_scale"], point["skipped_steps"]] for point in document["timeline"]]
    assert seen == json.loads(path.with_suffix(".log").read_text().splitlines()[-1])
    assert sum(skipped for _, skipped in seen) == document["health"]["skipped_steps"] == 3
    drawn = forks.amp("show", path.stem, "--by", "step").stdout
    assert re.search(r"loss scale +skipped\n(.*\n){2} +3 .* 4 +1\n", drawn)


def test_a_run_without_steps_says_why_it_has_no_timeline(forks):
    path, document = forks.run(TRAINING + "evaluate()")
    assert (document["timeline"], changes(document)) == ([], [])
    refusal = forks.amp("show", path.stem, "--by", "step", status=1).stderr
    assert "has no timeline: no training step was seen" in refusal


def test_it_is_live_and_survives_the_kill_of_the_job_and_of_the_daemon(amp):
    lines = "train(*[low if step < 600 else None] * 2)", "step % 500 or input(f'{os.getpid()}\\n')"
    source = "import os, torch\n" + script(1000, *lines)
    job = amp.start("run", "--budget", "0.2%", "--run-id", "killed", "--", amp.python, "-c", source)
    pid = int(job.stdout.readline())
    wait_for(lambda: 500 in coverage_at(amp.show("killed")))
    amp.kill_daemon()
    print(file=job.stdin, flush=True)
    job.stdout.readline()
    for each in job.pid, pid:
        os.kill(each, signal.SIGKILL)
    job.wait()

    document = wait_for(lambda: (run := amp.show("killed"))["run"]["steps"] == 1000 and run)
    assert changes(document) == [(600, "bf16", "fp32")]
    points = coverage_at(document)
    assert list(points) == sorted({1, *range(4, 1001, 4), 599})
    # A point in which the budget counted no step has no coverage. Some PyTorch versions multiply
    # a few numbers on import, which belongs to step 1.
    assert points.pop(1) > 0.99
    assert all(coverage in (None, step < 600) for step, coverage in points.items())
    known_points = (coverage for coverage in points.values() if coverage is not None)
    assert [known for known, _ in itertools.groupby(known_points)] == [1, 0]


def test_a_region_that_is_turned_off_while_a_budget_rests_is_one_finding(amp):
    source = "import torch\n" + script(400, "train(*[low if step <= 380 else None] * 2)")
    amp("run", "--budget", "0.2%", "--", amp.python, "-c", source)
    document = amp.show()
    assert document["run"]["sampled"]
    assert [(f["reason"], f["line"]) for f in document["findings"]] == [
        ("autocast-disabled", LINE + 1)
    ]
