"""The overhead benchmark's models on a real GPU. Each step ends by waiting for the device."""

import sys
from collections.abc import Callable

import torch

from torch_worker import MODELS as SIZES
from torch_worker import make_step
from worker import serve

# Width, batch, tokens and autocast.
SMALL, LARGE = SIZES["launch-bound"], (1024, 32, 512, True)
MODELS: dict[str, Callable[[], Callable[[], None]]] = {
    "small": lambda: make_step(*SMALL, device="cuda"),
    "large": lambda: make_step(*LARGE, device="cuda"),
    "small-compiled": lambda: make_step(*SMALL, device="cuda", prepare=torch.compile),
}


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    launch = MODELS[sys.argv[1]]()

    def step() -> None:
        launch()
        torch.cuda.synchronize()

    step()  # it compiles, and loads the kernels
    serve(torch.__version__, step)


if __name__ == "__main__":
    main()
