"""What a campaign prints in the terminal, while it runs and at its end."""

from collections import Counter

from fuzzgen.campaign.fuzz.folder import Folder
from fuzzgen.campaign.fuzz.state import Standing, State
from fuzzgen.run.passes import describe_changes
from fuzzgen.triage.findings.finding import Finding
from fuzzgen.triage.findings.groups import grouped

_LATEST = 8
_REASONS_SHOWN = 5


def live_text(folder: Folder) -> str:
    latest = list(folder.findings.values())[-_LATEST:]
    lines = [_progress(folder.state), f"Findings: {len(folder.findings)}", *(_line(folder, each) for each in latest)]
    return "\n".join(lines)


def closing_text(folder: Folder, verdict: str) -> str:
    """The long list of passes comes first, so that the verdict and the findings stay on the screen."""
    state, run = folder.state, folder.state.run
    lines = [*describe_changes(state.passes).splitlines(), verdict, _progress(state)]
    if state.run_number:
        lines.append(f"This run: {run.verdicts.total()} cases: {_counts(run.verdicts)}")
    for reason, count in state.not_generated.most_common(_REASONS_SHOWN):
        lines.append(f"{count} cases could not be generated: {reason}")
    for reason, count in run.not_checked.most_common(_REASONS_SHOWN):
        lines.append(f"{count} cases could not be checked: {reason}")
    if run.fixed_entries:
        lines.append(
            f"Known bugs whose failure is gone on this compiler, so they are off: {', '.join(run.fixed_entries)}"
        )
    if run.brought_back:
        lines.append(f"Known bugs that the baseline does not have: {', '.join(sorted(run.brought_back))}")
    if state.waiting:
        lines.append(f"{len(state.waiting)} failures wait in set_aside/. A longer --time or the next run reduces them.")
    if state.not_kept:
        lines.append(f"{state.not_kept} failures were set aside, but their programs are not there.")
    groups = grouped(folder.findings.values())
    in_groups = f" (likely causes: {len(groups)})" if len(groups) < len(folder.findings) else ""
    new = f", {len(folder.new_findings)} new in this run" if state.run_number else ""
    lines.append(f"Findings: {len(folder.findings)}{in_groups}{new}")
    for first, *others in groups:
        lines += [_line(folder, first), *(f"  {_line(folder, each)}" for each in others)]
    return "\n".join(lines)


def labels(folder: Folder, finding: Finding) -> list[str]:
    found = []
    if finding.fixed_on:
        found.append("fixed")
    elif folder.state.run_number and finding.new_in_run >= folder.state.run_number:
        found.append("returned" if finding.returned else "new")
    if (standing := folder.state.run.standing_of(finding.id)) is not Standing.NEWS:
        found.append(standing.value)
    if finding.known_bug:
        found.append(f"known bug {finding.known_bug}")
    return found


def _progress(state: State) -> str:
    rate = state.done / max(state.seconds, 1)
    return f"{state.done} cases in {state.seconds:.0f} s ({rate:.1f} a second): {_counts(state.verdicts) or 'starting'}"


def _counts(verdicts: Counter[str]) -> str:
    return ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())


def _line(folder: Folder, finding: Finding) -> str:
    marks = "".join(f"[{label}] " for label in labels(folder, finding))
    return f"  {finding.id}  {marks}{finding.title}"
