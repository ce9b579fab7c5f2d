"""Each fault is one finding at its line, and following that finding's words removes it."""

import re
import textwrap

import pytest

from health.scripts import BROKEN
from remedies import attention_faults, paddle_faults, stock_faults, torch_faults
from remedy_proofs import serve_scripts
from shim.test_gpu_kernels import double, run  # noqa: F401
from support import ROOT


@pytest.fixture(scope="module")
def torch_scripts(tmp_path_factory, python):
    folder = tmp_path_factory.mktemp("torch")
    (folder / "site-packages").mkdir()
    (folder / "site-packages/gates.py").write_text(torch_faults.LIBRARY)
    prelude = f"{torch_faults.PRELUDE}import sys; sys.path.append('site-packages')"
    with serve_scripts(folder, python, prelude) as scripts:
        yield scripts


@pytest.fixture(scope="module")
def library_scripts(tmp_path_factory, python):
    folder = tmp_path_factory.mktemp("libraries")
    with serve_scripts(folder, python, stock_faults.PRELUDE) as scripts:
        find = "from importlib.util import find_spec; assert find_spec('peft')"
        if scripts.amp.bare(python, "-c", find, status=None).returncode:
            pytest.skip("PYTHON has no peft; `make test` installs it")
        yield scripts


@pytest.fixture(scope="module")
def paddle_scripts(tmp_path_factory, paddle_python, toy_device):
    folder = tmp_path_factory.mktemp("paddle")
    with serve_scripts(folder, paddle_python, paddle_faults.PRELUDE, toy_device) as scripts:
        yield scripts


@pytest.mark.parametrize("name", torch_faults.FAULTS)
def test_a_remedy_under_pytorch(torch_scripts, name):
    torch_faults.FAULTS[name].prove(torch_scripts)


@pytest.mark.parametrize("name", attention_faults.FAULTS)
def test_a_remedy_for_attention(torch_scripts, name):
    attention_faults.FAULTS[name].prove(torch_scripts)


@pytest.mark.parametrize("name", torch_faults.HEALTHY)
def test_what_changes_is_no_frozen_weight(torch_scripts, name):
    _, document = torch_scripts.profile(textwrap.dedent(torch_faults.HEALTHY[name]))
    assert document["findings"] == []


@pytest.mark.parametrize("update", torch_faults.UPDATES)
def test_a_target_network_is_not_frozen_and_the_layer_beside_it_is(torch_scripts, update):
    _, document = torch_scripts.profile(torch_faults.TARGET_NETWORK.format(update=update), 16)
    assert [(f["reason"], f["module"]) for f in document["findings"]] == [("recast", "base")]


def test_what_pytorch_computes_from_weights_is_no_finding(torch_scripts):
    _, document = torch_scripts.profile(torch_faults.WEIGHT_UTILITIES)
    assert document["findings"] == []
    assert {row["reason"] for row in document["reasons"] if row["op"] == "aten::mv"} == {"policy"}


@pytest.mark.parametrize("name", stock_faults.FAULTS)
def test_a_remedy_for_a_stock_model(library_scripts, name):
    stock_faults.FAULTS[name].prove(library_scripts)


@pytest.mark.paddle_matrix
@pytest.mark.parametrize("name", paddle_faults.FAULTS)
def test_a_remedy_under_paddle(paddle_scripts, name):
    paddle_faults.FAULTS[name].prove(paddle_scripts)


@pytest.mark.long
def test_the_remedy_for_tf32_off(run):  # noqa: F811
    def advice(setting):
        found = run("tf32", setting)[1]["findings"]
        return [each["advice"] for each in found if each["reason"] == "tf32-off"]

    (words,) = advice("pass")
    assert advice(re.search("Set `(.+?)`", words)[1]) == []


def test_every_reason_has_a_remedy_that_is_put_to_the_test():
    def named(pattern, *paths):
        return set(re.findall(pattern, "".join((ROOT / path).read_text() for path in paths)))

    reasons = named(r'X\(\w+, "(.+)"\)', "common/model/vocabulary.h") - {"policy"}
    in_torch, in_attention, in_paddle = (
        {fault.reason for fault in faults.FAULTS.values()}
        for faults in (torch_faults, attention_faults, paddle_faults)
    )
    of_values = {reason for each in BROKEN.values() if each.remedies for reason in each.reasons}
    # tests/compiled/ proves the last one.
    assert (
        in_torch | in_attention | in_paddle | of_values | {"tf32-off", "backward-lowered"}
        == reasons
    )
    of_paddle = named(r"REASON_(\w+)", "shim/paddle/reasons.c") - {"NONE", "POLICY", "UNKNOWN"}
    assert in_paddle == {name.lower().replace("_", "-") for name in of_paddle}
