"""Labels from the variables of Weights & Biases and MLflow."""

import json


def labels(amp, env, *options):
    amp("run", *options, "--", "true", env=env)
    run = amp.show()["run"]
    return run["model"], run["name"], run["tags"]


def test_variables_give_defaults_and_flags_win(each_amp):
    mlflow = {
        "MLFLOW_EXPERIMENT_NAME": "/team/exp",
        "MLFLOW_RUN_NAME": "m",
        "MLFLOW_RUN_ID": "7",
        "MLFLOW_TAGS": json.dumps({"lr": 0.5, "big": True, "who": "me", "nested": {}}),
    }
    tags = {"mlflow.run_id": "7", "lr": "0.5", "big": "true", "who": "me"}
    assert labels(each_amp, mlflow) == ("/team/exp", "m", tags)
    both = {**mlflow, "WANDB_PROJECT": "p", "WANDB_NAME": "w", "WANDB_TAGS": "base, size=xl ,,"}
    tags |= {"base": "", "size": "xl"}
    assert labels(each_amp, both) == ("p", "w", tags)
    flags = ("--model", "f", "--name", "n", "--tag", "size=s")
    assert labels(each_amp, both, *flags) == ("f", "n", tags | {"size": "s"})


def test_no_credential_is_stored(amp):
    names = (
        "WANDB_API_KEY",
        "MLFLOW_TRACKING_TOKEN",
        "MLFLOW_TRACKING_PASSWORD",
        "MLFLOW_TRACKING_URI",
    )
    env = dict.fromkeys(names, "hunter2") | {"WANDB_TAGS": "password=hunter2"}
    assert labels(amp, env)[2] == {"password": "***"}
    assert not any(b"hunter2" in file.read_bytes() for file in amp.home.glob("ampprof.db*"))


def test_no_value_stops_a_job(each_amp):
    many = ",".join(f"{number}{'k' * 300}={'v' * 1100}" for number in range(80))
    env = {
        "WANDB_PROJECT": "模" * 999,
        "WANDB_NAME": "a\udcffb",
        "WANDB_TAGS": many,
        "MLFLOW_TAGS": "[{",
    }
    model, name, tags = labels(each_amp, env, "--tag", "mine=1")
    assert (model, name, tags.pop("mine")) == ("模" * 85, "a\ufffdb", "1")
    assert [(len(key), len(value)) for key, value in tags.items()] == [(255, 1024)] * 32
    assert each_amp.runs()[0]["status"] == "finished"


def test_our_variable_overrides_a_trackers_tag_even_at_the_limit(amp):
    many = ",".join(f"k{number}=theirs" for number in range(40))
    tags = labels(amp, {"WANDB_TAGS": many, "AMPPROF_TAGS": "k3=ours"})[2]
    assert (len(tags), tags["k3"]) == (32, "ours")
