"""Stock models get the right verdict, findings and gate. `make zoo` runs all of the cases."""

import os
from pathlib import Path

import pytest

from compiled.prelude import flops_by_module
from cuda_double.apart import returned
from zoo.cases import CLEAN, COMPILED, COSTLY, HEALTHY, IN_CI, ON_CUDA, ON_CUDA_IN_CI, PLANTED

ZOO = Path(__file__).parent
LIBRARIES = "transformers timm torchvision diffusers accelerate lightning peft torchao".split()
PASS, FAIL = 0, 1
CHOSEN = os.environ.get("ZOO_CASES", "").split()
PARTS = 8 if CHOSEN == ["all"] else 1


def twin_of(case):
    return COSTLY[case][1] if case in COSTLY else case.rpartition("-")[0]


def runs_for(case):
    if case in PLANTED:
        return [case, twin_of(case), twin_of(case) + "_again"]
    return [case, twin_of(case)] if case in COSTLY or case in COMPILED else [case]


def check_clean(amp, case):
    document = amp.show(case)
    assert (document["verdict"]["state"], document["run"]["steps"]) == ("working", 3)
    assert (document["findings"], document["blind_spots"]) == ([], [])
    assert document["run"]["status"] == "finished"


def check_healthy(amp, case):
    health = amp.show(case)["health"]
    assert (health["skipped_steps"] is None) == case.endswith("-warming")
    amp("check", case, "--healthy", status=PASS)


def check_costly(amp, case):
    document = amp.show(case)
    assert {finding["reason"] for finding in document["findings"]} == {COSTLY[case][0]}
    assert document["blind_spots"] == []
    assert all("/site-packages/" in finding["file"] for finding in document["findings"])
    check_clean(amp, twin_of(case))
    amp("check", twin_of(case), "--baseline", case, status=PASS)


def check_compiled(amp, case):
    check_clean(amp, case)
    compiled, eager = amp.show(case), amp.show(twin_of(case))
    assert compiled["compiled"] and flops_by_module(compiled) == flops_by_module(eager)
    changes = amp.json("diff", twin_of(case), case)["ops"]
    assert [op["op"] for op in changes if op["notable"]] == []


def check_planted(amp, case):
    twin, _, fault = case.rpartition("-")
    lines = (ZOO / "faults.py").read_text().splitlines()
    [line] = [n for n, text in enumerate(lines, 1) if text.endswith(f"# blame: {fault}")]
    first = amp.show(case)["findings"][0]
    assert first["reason"] == PLANTED[case][0]
    # A module that is called wrongly does its work at the library's lines.
    prefix = "caller_" if "/site-packages/" in first["file"] else ""
    assert (first[prefix + "file"], first[prefix + "line"]) == (str(ZOO / "faults.py"), line)
    amp("check", case, "--baseline", twin, status=FAIL)
    for baseline in (twin, case):
        amp("check", twin + "_again", "--baseline", baseline, status=PASS)


CHECKS = {
    **dict.fromkeys(CLEAN, check_clean),
    **dict.fromkeys(HEALTHY, check_healthy),
    **dict.fromkeys(COSTLY, check_costly),
    **dict.fromkeys(PLANTED, check_planted),
    **dict.fromkeys(COMPILED, check_compiled),
}


@pytest.fixture
def libraries(amp):
    find = (
        "import importlib.util as u, sys; print(*(n for n in sys.argv[1:] if not u.find_spec(n)))"
    )
    if missing := amp.bare(amp.python, "-c", find, *LIBRARIES).stdout.strip():
        pytest.skip(f"the chosen Python lacks {missing}")


@pytest.mark.parametrize("part", range(PARTS))
def test_the_zoo(amp, libraries, subtests, part):
    """A test has many cases, so that one process imports the libraries for all of them."""
    cases = list(CHECKS)[part::PARTS] if CHOSEN == ["all"] else CHOSEN or IN_CI
    runs = dict.fromkeys(run for case in cases for run in runs_for(case))
    train = amp.python, ZOO / "train.py", "--apart", *runs
    amp("run", "--", *train, env={"AMPPROF_RUN_ID": "imports", "HF_HUB_OFFLINE": "1"})
    assert amp.show("imports")["blind_spots"] == []
    for case in cases:
        with subtests.test(case):
            CHECKS[case](amp, case)


@pytest.mark.skipif(CHOSEN not in ([], ["all"]), reason="ZOO_CASES names cases for the CPU")
@pytest.mark.long
def test_the_zoo_on_cuda(cuda_amp, libraries, subtests):
    cases = ON_CUDA if CHOSEN else ON_CUDA_IN_CI
    job = cuda_amp.job("cuda_zoo.py", *cases)
    result = cuda_amp("run", "--", *job, env={"HF_HUB_OFFLINE": "1"})
    for case in cases:
        with subtests.test(case):
            returned(result, case)
            document = cuda_amp.show(case)
            assert {row["device"] for row in document["ops"] if row["flops"]} == {"cuda"}
            if reason := ON_CUDA[case]:
                assert {finding["reason"] for finding in document["findings"]} == {reason}
                assert document["blind_spots"] == []
            else:
                check_clean(cuda_amp, case)
