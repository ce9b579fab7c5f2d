"""The linker follows shim/hot_functions.txt, and would pass over a stale name in silence."""

import re
import subprocess

from support import BUILD, ROOT

NAMES = re.sub(r"#.*", "", (ROOT / "shim/hot_functions.txt").read_text()).split()


def test_each_hot_function_is_in_the_source():
    sources = [*ROOT.glob("shim/**/*.[ch]"), *ROOT.glob("common/**/*.[ch]")]
    found = {name for path in sources for name in re.findall(r"(\w+)[(,]", path.read_text())}
    assert set(NAMES) - found - {"stubs"} == set()


def test_hooks_lie_in_the_order_of_the_list():
    hooks = ["on_save_thread", "paddle_on_select", "call_site_op", "on_open_scope", "run_graph"]
    by_address = subprocess.check_output(["nm", "-nj", BUILD / "libampprof.so"], text=True).split()
    assert [name for name in NAMES if name in hooks] == hooks
    assert [name for name in by_address if name in hooks] == hooks
