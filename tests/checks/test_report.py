"""A report as text, JSON and HTML."""

import dataclasses
import json
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

from simple_rl_envs import SimpleRLError
from simple_rl_envs.checks import FAULTS, Report, check_trainer
from simple_rl_envs.checks.trainer.reports.svg import draw_timeline
from simple_rl_envs.checks.trainer.trace.result import Cell

VERSION_1 = Path(__file__).parents[1] / "stored" / "data" / "report_v1_early.json"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_a_finding_says_what_was_expected_seen_why_and_how_to_rerun(wrong_in):
    text = str(check_trainer(wrong_in("Truncation", "Reset"), gamma=0.8))
    words = " ".join(text.split())
    assert "Expected: Prefer being cut off" in words
    assert (
        "'get 0.25, terminate' (worth 0.25) over 'get 0, truncate in rich 1' (worth 0.80)" in words
    )
    assert FAULTS["truncation-as-terminal"].cause in words
    assert "Rerun: check_trainer(train, gamma=0.8, probes=['Truncation'])" in words
    assert text.endswith(
        "FAULTY: truncation-as-terminal. 6 of 9 probes passed, and 2 went untested."
    )
    assert text.count("Rerun") == 1
    assert text.isascii()


def test_a_report_is_true_only_if_it_passed(expert, wrong_in):
    assert check_trainer(expert, probes=["Cue"])
    assert not check_trainer(wrong_in("Cue"), probes=["Cue"])
    assert not check_trainer(lambda task: None, probes=["Cue"])


def test_json_round_trips(wrong_in):
    report = check_trainer(wrong_in("Reset"), features=["groups"], allow=["bootstrap-from-reset"])
    assert Report.from_json(report.to_json()) == report
    stored = json.loads(report.to_json())
    assert (stored["version"], stored["passed"]) == (3, True)
    assert stored["faults"] == ["bootstrap-from-reset"]


def test_a_version_1_file_still_opens():
    report = Report.from_json(VERSION_1.read_text(encoding="utf-8"))
    assert (report.status, report.faults) == ("failed", ["no-delayed-credit"])
    assert report.results[-1].trials[-1].answers[0].share == 0
    assert "simple-rl check --inject no-delayed-credit --probe Delay" in str(report)
    page = report.to_html()  # Its game is not today's, so it has the answers and no drawing.
    assert ("Right answers, run by run" in page, "<svg" in page) == (True, False)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: text.replace('"version": 1', '"version": 4'), "version 4"),
        (lambda text: text.replace('"failed"', '"odd"'), "unknown status 'odd'"),
        (lambda text: text.replace('"failed"', '"blocked"'), "nothing in it blocks Delay"),
        (lambda text: text.replace('"failed"', '"passed"', 1), "its results say 'failed'"),
        (lambda text: text.replace('"no-delayed-credit"', '"odd"'), "unknown fault 'odd'"),
        (lambda text: text.replace('"Delay"', '"Odd"'), "probe 'Odd', version 0, is unknown"),
        (lambda text: text.replace('"results"', '"other"'), "lacks 'results'"),
        (lambda text: text[:100], "Expected a simple-rl-envs trainer check report"),
        (lambda text: "[]", "Expected a simple-rl-envs trainer check report"),
    ],
)
def test_other_files_are_refused(spoil, words):
    with pytest.raises(SimpleRLError, match=words):
        Report.from_json(spoil(VERSION_1.read_text(encoding="utf-8")))


def test_the_page_draws_every_probe_and_needs_nothing_else(expert):
    report = check_trainer(
        expert, actions="hybrid", features=["memory", "masks", "images", "groups"]
    )
    sections = report.to_html().split("<section")[2:]  # The first is the trace's.
    assert len(sections) == 17
    assert all("<svg" in section and "chose" in section for section in sections)
    page = Page(report.to_html())
    assert not {"script", "link", "img"} & set(page.tags)
    assert all(value.startswith("#") for name, value in page.attributes if name in ("href", "src"))


def test_text_from_the_user_is_escaped():
    markup = "<b>\"bold\" & 'brash'</b>"

    def train(task):
        raise ValueError(markup)

    report = dataclasses.replace(check_trainer(train), command=f"simple-rl check <i>{markup}")
    page = Page(report.to_html())
    assert not {"b", "i"} & set(page.tags)
    assert f"ValueError: {markup}" in page.text


def test_endings_side_by_side_are_labelled_on_two_lines_inside_the_drawing():
    endings = [""] * 24 + ["rollout end", "truncated"]
    drawing = ElementTree.fromstring(draw_timeline([[Cell(own, "", "") for own in endings]]))
    labels = {label.text: label.attrib for label in drawing.iter("text")}
    width, half_a_label = float(drawing.get("viewBox").split()[2]), 30
    assert labels["update"]["y"] != labels["time limit"]["y"]
    assert float(labels["time limit"]["x"]) + half_a_label <= width
