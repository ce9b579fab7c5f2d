"""Where the `ampprof` program and the shim are."""

import os
from pathlib import Path


def _find_folder() -> Path:
    """An installed package holds them in bin/. A checkout has them where `make` put them."""
    package = Path(os.path.abspath(__file__)).parent
    if (package / "bin").is_dir():
        return package / "bin"
    checkout = package.resolve().parent.parent
    return Path(os.environ.get("AMPPROF_BUILD") or checkout / "build").absolute()


PROGRAM = _find_folder() / "ampprof"
SHIM = PROGRAM.with_name("libampprof.so")
