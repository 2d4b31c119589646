"""The verdict on a run of a campaign: as a sentence, as JSON, as Markdown for a job's summary, and as JUnit XML."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from fuzzgen import __version__
from fuzzgen.campaign.fuzz.folder import Folder
from fuzzgen.campaign.fuzz.state import Standing
from fuzzgen.templating import template
from fuzzgen.triage.findings.finding import Finding
from fuzzgen.triage.findings.issue import fenced, plain
from fuzzgen.triage.junit import JunitTest, junit_text
from fuzzgen.triage.known.entries import Known

FORMAT = 1


@dataclass(frozen=True)
class RunVerdict:
    folder: Folder
    known: Known
    stopped: str | None = None
    """It says why the run did not come to its end."""
    failing_scripts: int = 0

    @property
    def reasons(self) -> list[str]:
        """These fail the job."""
        counts = {
            "finding(s) to read": len(self._findings(Standing.NEWS)),
            "known bug(s) that the baseline does not have": len(self.folder.state.run.brought_back),
            "failure(s) that wait to be reduced": self._waiting()[Standing.NEWS],
            "file(s) that fail as they are": self.failing_scripts,
        }
        return [f"{count} {what}" for what, count in counts.items() if count]

    @property
    def words(self) -> str:
        if self.stopped:
            return f"The run did not finish: {self.stopped}."
        if self.reasons:
            return f"The job fails: {', '.join(self.reasons)}."
        if self.folder.state.run.is_mostly_unchecked:
            return "Too few cases could be checked."
        others = [f"{len(found)} {each.value}" for each in Standing if (found := self._findings(each))]
        return f"Nothing new. Findings that do not fail the job: {', '.join(others)}." if others else "Nothing new."

    def as_json(self) -> dict[str, Any]:
        """The other forms are made from this one."""
        state, titles = self.folder.state, {entry.id: entry.title for entry in self.known.entries}
        return {
            "format": FORMAT,
            "fuzzgen": __version__,
            "conclusion": self.words,
            "finished": self.stopped is None,
            "fails": bool(self.reasons),
            "compiler": str(state.current_compiler),
            "baseline": state.run.baseline,
            "seconds": round(state.seconds - state.run.start, 1),
            "counts": dict(state.run.verdicts.most_common()),
            "findings": {each.value: list(map(self._described, self._findings(each))) for each in Standing},
            "waiting": {standing.value: count for standing, count in self._waiting().items()},
            "brought_back": [{"id": name, "title": titles.get(name, "")} for name in sorted(state.run.brought_back)],
            "fixed": [{"id": name, "title": titles.get(name, "")} for name in sorted(state.run.fixed_entries)],
        }

    def as_markdown(self) -> str:
        return template("report/fuzz.md.j2").render(run=self.as_json(), fenced=fenced, plain=plain)

    def as_junit(self) -> str:
        """It has a failing test whenever the command does not exit with 0. What fails no job is skipped."""
        document = self.as_json()
        is_green = not (self.stopped or self.reasons or self.folder.state.run.is_mostly_unchecked)
        tests = [JunitTest("nothing is new", None if is_green else self.words)]
        tests += [JunitTest(f"brought back: {each['id']}", each["title"]) for each in document["brought_back"]]
        for standing, findings in document["findings"].items():
            for each in findings:
                name = f"{each['id']}: {each['title']}"
                is_news = standing == Standing.NEWS.value
                tests.append(
                    JunitTest(name, each["title"], each["story"]) if is_news else JunitTest(name, skipped=standing)
                )
        return junit_text("fuzz", tests, document["seconds"])

    def _findings(self, standing: Standing) -> list[Finding]:
        findings = sorted(self.folder.unsettled_findings(self.known), key=lambda each: each.rank)
        return [each for each in findings if self.folder.state.run.standing_of(each.id) is standing]

    def _waiting(self) -> Counter[Standing]:
        return Counter(map(self.folder.state.run.standing_of, self.folder.state.waiting))

    def _described(self, finding: Finding) -> dict[str, Any]:
        harm = finding.outcome.harm
        return {
            "id": finding.id,
            "title": finding.title,
            "harm": harm.words if harm else "error of fuzzgen",
            "story": finding.outcome.story(),
            "folder": str(self.folder.folders[finding.id]),
        }


def unstarted_files(reason: str) -> tuple[str, str]:
    """Returns the Markdown and the JUnit XML of a run that has no result at all."""
    words = f"The run did not finish: {reason}."
    return f"## fuzzgen fuzz: {plain(words)}\n", junit_text("fuzz", [JunitTest("nothing is new", words)], 0)
