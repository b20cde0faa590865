"""One verdict from the trace and the probes. A scripted policy dictates what the probes see."""

from simple_rl_envs.checks import check_trainer
from support.scripted import contrarian, expert
from support.trainers.common import Variations
from support.trainers.on_policy import ppo


def check(traced_as, wrong_in, probe):
    def train(task):
        if task.name == "Trace":
            return ppo(task, Variations(traced_as))
        return contrarian(task) if task.name == wrong_in else expert(task)

    report = check_trainer(train, methods=["trace", "learn"], probes=[probe])
    return report, " ".join(str(report).split())


def test_a_fault_that_both_find_is_told_once_with_the_exact_evidence_first():
    report, text = check("flags-merged", "Truncation", "Truncation")
    assert report.faults == ["truncation-as-terminal"]
    assert text.count("Look for:") == 1
    assert text.index("Found: At a truncation: r.") < text.index("In the probe Truncation: ")


def test_a_fault_of_the_trace_stands_although_its_probe_passes():
    report, text = check("flags-merged", None, "Truncation")
    assert (report.status, report.faults) == ("failed", ["truncation-as-terminal"])
    assert "The probe Truncation passed all the same" in text


def test_a_probes_fault_is_withdrawn_if_the_trace_read_that_target_as_right():
    report, text = check("", "Truncation", "Truncation")
    assert (report.status, report.faults) == ("inconclusive", [])
    assert "the trace disagrees: at a truncation, it read r + 0.9 V(final observation)" in text


def test_a_probe_has_the_last_word_on_what_the_trace_does_not_see():
    report, _ = check("clip-inverted", "Delay", "Delay")
    assert report.faults == ["clip-inverted", "no-delayed-credit"]
