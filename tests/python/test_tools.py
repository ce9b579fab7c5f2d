"""The example notebook in a real Jupyter kernel, and the manual's recipes with real trackers."""

import json
import os
import re
from pathlib import Path

import pytest

from environments import cached_python
from support import ROOT, rows

pytestmark = pytest.mark.long

OFFLINE = {
    **{"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "HF_HUB_OFFLINE": "1"},
    **{"MLFLOW_TRACKING_URI": "sqlite:///mlflow.db", "MLFLOW_DISABLE_TELEMETRY": "true"},
}

JOB = """
import ampprof, glob, json, torch
net = torch.nn.Linear(8, 8)
optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
batches = [torch.ones(2, 8)] * 201
def train_step(batch):
    with torch.autocast("cpu", dtype=torch.bfloat16):
        loss = net(batch).float().mean()
    loss.backward()
    optimizer.step()
"""

EVENTS = """
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
events = EventAccumulator(folder).Reload()
read = lambda name: [event.value for event in events.Scalars(prefix + name)]
"""

# What follows each recipe, to define `read` by what the tracker stored; and the steps it logs at.
READERS = {
    "Weights & Biases": (
        """
import re
(path,) = glob.glob("wandb/offline-run-*/*.wandb")
stored = open(path, "rb").read()
item = rb"\\x12.%s\\x82\\x01.([\\d.]+)"  # of the history, in protobuf
read = lambda name: list(map(float, re.findall(item % name.encode(), stored, re.S)))
""",
        [1, 101, 201],
    ),
    "MLflow": (
        """
history = mlflow.MlflowClient().get_metric_history
read = lambda name: [each.value for each in history(mlflow.last_active_run().info.run_id, name)]
""",
        [1, 101, 201],
    ),
    "TensorBoard": ("folder, prefix = 'logs', ''" + EVENTS, [1, 101, 201]),
    "Lightning": (
        """
class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = net
    def training_step(self, batch):
        return self.net(batch).float().mean()
    def configure_optimizers(self):
        return optimizer
trainer.fit(Module(), torch.utils.data.DataLoader(batches))
folder, prefix = trainer.log_dir, ""
"""
        + EVENTS,
        [100, 200],
    ),
    "Hugging Face's `Trainer`": (
        """
class Module(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.net = net
    def forward(self, x):
        return {"loss": self.net(x).float().mean()}
arguments = transformers.TrainingArguments(
    "out", max_steps=4, logging_steps=2, bf16=True, use_cpu=True, report_to="tensorboard"
)
Trainer(Module(), arguments, train_dataset=[{"x": torch.ones(8)}] * 64).train()
(folder,), prefix = glob.glob("out/runs/*"), "train/"
"""
        + EVENTS,
        [2, 4, 4],
    ),
}


@pytest.fixture
def amp(amp):
    """Its Python also has Jupyter and the trackers, and they keep their files in its folder."""
    python = cached_python("notebook", "-r", ROOT / "scripts/requirements-notebook.txt")
    (packages,) = Path(python).parent.parent.glob("lib/*/site-packages")
    amp.env["PYTHONPATH"] += os.pathsep + str(packages)
    amp.env.update(OFFLINE, HOME=str(amp.folder))
    return amp


def recipes():
    text = (ROOT / "docs/python.md").read_text()
    return dict(re.findall(r"^### (.*)\n(?s:.*?)```python\n((?s:.*?))```", text, re.M))


@pytest.mark.parametrize("tracker", recipes())
def test_a_recipe_logs_the_figures_of_each_moment(amp, tracker):
    reader, steps = READERS[tracker]
    ending = "print('\\n' + json.dumps([read('amp/steps'), read('amp/coverage')]))"
    (amp.folder / "job.py").write_text("\n".join([JOB, recipes()[tracker], reader, ending]))
    printed = amp("run", "--", amp.python, "job.py").stdout
    assert json.loads(printed.splitlines()[-1]) == [steps, [1] * len(steps)]


def test_two_cells_of_the_example_notebook_give_two_exact_runs_and_their_diff(amp):
    source = """
import json, sys, nbclient, nbformat
notebook = nbformat.read(sys.argv[1], as_version=4)
nbclient.NotebookClient(notebook).execute()
print(json.dumps([output for cell in notebook.cells for output in cell.get("outputs", [])]))
"""
    result = amp.bare(amp.python, "-c", source, ROOT / "examples/compare.ipynb")
    before, after, diff = (output["data"] for output in json.loads(result.stdout))
    assert "mixed precision is working: 100%" in after["text/html"]
    assert '<td style="text-align:left">autocast-disabled</td>' in before["text/html"]
    assert "coverage rose by 60.0 points" in diff["text/markdown"]

    product = 2 * 16 * 64 * 128
    assert rows(amp.show("notebook@v1")) == {
        ("aten::addmm", "bf16", "forward"): (20, 20 * product),
        ("aten::addmm", "fp32", "forward"): (20, 20 * product),
        ("aten::mm", "bf16", "backward"): (20, 20 * product),
        ("aten::mm", "fp32", "backward"): (40, 40 * product),
    }
    assert rows(amp.show("notebook@v2")) == {
        ("aten::addmm", "bf16", "forward"): (40, 40 * product),
        ("aten::mm", "bf16", "backward"): (60, 60 * product),
    }
