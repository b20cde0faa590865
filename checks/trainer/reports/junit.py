"""Reports as JUnit's XML, which CI services show as tests."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .cases import Case, cases
from .results import Results

#: How such a file starts, after its declaration.
SIGNATURE = b'<testsuites name="simple-rl check"'

_TAGS = {
    "failed": "failure",
    "inconclusive": "failure",
    "error": "error",
    "allowed": "skipped",
    "skipped": "skipped",
}
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}
# XML has no way to write these, and a program's output may hold them, as colours do.
_UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def render_junit(reports: Mapping[str, Results]) -> bytes:
    """A suite for each named report. It has a failure or an error unless the report passed."""
    root = Element("testsuites", name="simple-rl check")
    for name, report in reports.items():
        each = cases(report)
        tags = Counter(_TAGS.get(case.outcome) for case in each)
        counts = {attribute: str(tags[tag]) for attribute, tag in _COUNTS.items()}
        suite = SubElement(
            root, "testsuite", {"name": _text(name), "tests": str(len(each))} | counts
        )
        suite.extend([_case(name, case) for case in each])
    indent(root)
    return tostring(root, "utf-8", xml_declaration=True) + b"\n"


def _case(suite: str, case: Case) -> Element:
    element = Element(
        "testcase", classname=_text(suite), name=case.name, time=f"{case.seconds:.2f}"
    )
    if tag := _TAGS.get(case.outcome):
        result = SubElement(element, tag, type=case.outcome, message=_text(case.summary))
        result.text = _text(case.details)
    return element


def _text(text: str) -> str:
    return _UNWRITABLE.sub(lambda match: ascii(match[0])[1:-1], text)
