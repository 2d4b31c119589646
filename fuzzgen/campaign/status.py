"""What a campaign prints in the terminal, while it runs and at its end."""

from fuzzgen.campaign.finding import Finding
from fuzzgen.campaign.folder import Folder
from fuzzgen.campaign.state import State
from fuzzgen.runner.passes import describe_changes

_LATEST = 8
_REASONS_SHOWN = 5


def live_text(folder: Folder) -> str:
    latest = list(folder.findings.values())[-_LATEST:]
    lines = [_progress(folder.state), f"Findings: {len(folder.findings)}", *(_line(folder, each) for each in latest)]
    return "\n".join(lines)


def closing_text(folder: Folder) -> str:
    state = folder.state
    lines = [*describe_changes(state.passes).splitlines(), _progress(state)]
    for reason, count in state.not_generated.most_common(_REASONS_SHOWN):
        lines.append(f"{count} cases could not be generated: {reason}")
    if state.runs and state.run.fixed_entries:
        lines.append(f"Known bugs that this compiler has fixed, so they are off: {', '.join(state.run.fixed_entries)}")
    if state.waiting:
        lines.append(f"{len(state.waiting)} failures wait in set_aside/. A longer --time or the next run reduces them.")
    new = f", {len(folder.new_findings)} new in this run" if state.run_number else ""
    lines.append(f"Findings: {len(folder.findings)}{new}")
    lines += [_line(folder, each) for each in sorted(folder.findings.values(), key=lambda each: each.rank)]
    return "\n".join(lines)


def labels(folder: Folder, finding: Finding) -> list[str]:
    found = []
    if finding.fixed_on:
        found.append("fixed")
    elif folder.state.run_number and finding.new_in_run >= folder.state.run_number:
        found.append("returned" if finding.returned else "new")
    if finding.resembles:
        found.append(f"known bug {finding.resembles}")
    return found


def _progress(state: State) -> str:
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in state.verdicts.most_common()) or "starting"
    return (
        f"{state.done} cases in {state.seconds:.0f} s ({state.done / max(state.seconds, 1):.1f} a second): {verdicts}"
    )


def _line(folder: Folder, finding: Finding) -> str:
    marks = "".join(f"[{label}] " for label in labels(folder, finding))
    return f"  {finding.id}  {marks}{finding.title}"
