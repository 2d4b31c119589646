"""Writes a list of results as JUnit XML, for a CI system to show."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree import ElementTree

_NOT_IN_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class JunitTest(NamedTuple):
    name: str
    failure: str | None = None
    details: str = ""
    skipped: str | None = None


def junit_text(command: str, tests: Sequence[JunitTest], seconds: float) -> str:
    failures = sum(test.failure is not None for test in tests)
    root = ElementTree.Element("testsuites")
    counts = {"tests": str(len(tests)), "failures": str(failures), "time": str(round(seconds, 1))}
    suite = ElementTree.SubElement(root, "testsuite", counts, name=f"fuzzgen {command}")
    for test in tests:
        element = ElementTree.SubElement(suite, "testcase", classname=f"fuzzgen.{command}", name=test.name)
        if test.failure is not None:
            ElementTree.SubElement(element, "failure", message=test.failure).text = test.details
        elif test.skipped is not None:
            ElementTree.SubElement(element, "skipped", message=test.skipped)
    return _NOT_IN_XML.sub("?", ElementTree.tostring(root, encoding="unicode")) + "\n"
