"""`--budget` leaves steps out, and its scaled counts stay close to the exact ones."""

import re

import pytest

from support import rows

# So little that no machine is fast enough to count every step within it.
BUDGET = ("--budget", "0.2%")


def exact_and_sampled(amp, *job):
    outputs, documents = [], []
    for options in ((), BUDGET):
        outputs.append(amp("run", *options, "--", *amp.job(*job)).stdout)
        documents.append(amp.show())
    exact, sampled = documents
    assert outputs[0] == outputs[1]
    assert [document["run"]["sampled"] for document in documents] == [False, True]
    assert sampled["run"]["steps"] == exact["run"]["steps"]
    assert 0 < sampled["run"]["overhead"] < 1
    assert 0 < exact["run"]["overhead"] < 1
    return exact, sampled


def assert_close(exact, sampled, tolerance):
    def calls(document):
        return {(r["op"], r["dtype"], r["phase"]): r["calls"] for r in document["ops"]}

    assert calls(sampled).keys() == calls(exact).keys()
    for key, (_, flops) in rows(exact).items():
        assert rows(sampled)[key][1] == pytest.approx(flops, rel=tolerance), key
    total = sum(calls(exact).values())
    assert sum(calls(sampled).values()) == pytest.approx(total, rel=tolerance)
    coverage = exact["coverage"]["low_precision"]
    assert sampled["coverage"]["low_precision"] == pytest.approx(coverage, abs=0.005)


@pytest.mark.matrix
@pytest.mark.long
def test_it_does_not_lock_onto_accumulation_or_evaluation(amp):
    exact, sampled = exact_and_sampled(amp, "long_loops.py", "periodic")
    assert 0.8 < exact["coverage"]["low_precision"] < 0.9
    assert_close(exact, sampled, 0.04)


@pytest.mark.long
def test_a_job_with_no_steps_is_counted_in_windows(amp):
    exact, sampled = exact_and_sampled(amp, "long_loops.py", "no_steps")
    assert sampled["run"]["steps"] is None
    assert_close(exact, sampled, 0.02)


@pytest.mark.parametrize(
    "loop",
    [
        pytest.param("skipped_updates", marks=pytest.mark.matrix),
        pytest.param("uneven_epochs", marks=pytest.mark.long),
        pytest.param("update_in_backward", marks=pytest.mark.long),
        pytest.param("forward_on_another_thread", marks=pytest.mark.long),
        pytest.param("forks", marks=pytest.mark.matrix),
        pytest.param("profiled", marks=pytest.mark.long),
    ],
)
def test_steps_stay_exact_and_the_job_is_unchanged(amp, loop):
    exact, sampled = exact_and_sampled(amp, "long_loops.py", loop)
    assert exact["run"]["steps"] >= 400
    assert_close(exact, sampled, 0.02)


@pytest.mark.long
def test_a_job_that_fits_its_budget_is_counted_exactly(amp):
    result = amp("run", "--budget", "100%", "--", *amp.job("long_loops.py", "skipped_updates"))
    assert "was not met" not in result.stderr
    document = amp.show()
    assert document["run"]["sampled"] is False
    assert rows(document)["aten::addmm", "fp16", "forward"][0] == 1200


def test_a_budget_that_cannot_be_met_is_said_with_the_true_figure(amp):
    result = amp("run", "--budget", "0.001%", "--", *amp.job("long_loops.py", "skipped_updates"))
    said = re.search(r"budget of 0.001% was not met: .* an estimated ([\d.]+)%", result.stderr)
    assert float(said[1]) == pytest.approx(100 * amp.show()["run"]["overhead"], rel=0.02)


@pytest.mark.paddle_matrix
def test_paddle_is_sampled_too(paddle_amp):
    exact, sampled = exact_and_sampled(paddle_amp, "paddle_long_loop.py")
    assert exact["run"]["steps"] == 1000
    assert_close(exact, sampled, 0.02)
