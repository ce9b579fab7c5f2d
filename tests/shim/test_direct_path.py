"""The direct path changes what PyTorch's ops cost, and nothing else."""

import shutil

import pytest

from support import BUILD, Ampprof, compile_c, untimed

pytestmark = pytest.mark.matrix


def outcome(amp, **options):
    output = amp("run", "--", *amp.job("frequent_ops.py"), **options).stdout
    document = amp.show()
    parts = {name: untimed(document[name]) for name in ("ops", "casts", "by_module", "blind_spots")}
    return {"output": output, "steps": document["run"]["steps"], **parts}


@pytest.fixture(scope="module")
def observed(tmp_path_factory, python):
    with Ampprof(BUILD, tmp_path_factory.mktemp("observed"), python) as amp:
        result = outcome(amp, env={"AMPPROF_DIRECT": "0"})
        assert "direct" not in amp.notes()
    assert result["steps"] == 40
    return result


def test_it_counts_exactly_as_the_observer_does(amp, observed):
    assert outcome(amp) == observed
    assert "direct" in amp.notes()
    assert "direct_failed" not in amp.notes()


@pytest.mark.long
def test_ops_that_fail_their_check_stay_with_the_observer(tmp_path, python, observed):
    for program in ("ampprof", "ampprofd", "tests/misled/libampprof.so"):
        shutil.copy(BUILD / program, tmp_path)
    with Ampprof(tmp_path, tmp_path, python) as amp:
        assert outcome(amp) == observed
        assert "direct_failed" in amp.notes()
        assert "direct" not in amp.notes()


def test_another_tool_keeps_its_place_in_front_of_an_op(amp, tmp_path):
    tool = compile_c("mm_interposer.c", tmp_path / "libtool.so", "-shared", "-fPIC")
    job = [amp.python, "-c", "import torch; x = torch.ones(2, 2); [x.mm(x) for _ in range(50)]"]
    bare = amp.bare(*job, env={"LD_PRELOAD": tool}).stdout
    if not bare:
        pytest.skip("this build of PyTorch cannot be interposed there")
    assert amp("run", "--", *job, env={"LD_PRELOAD": tool}).stdout == bare == "50 calls\n"
