"""Joins a platform's verdict with the CPU's, which tells whose fault a failure on the platform is."""

from dataclasses import replace

from fuzzgen.run.outcome import FAILING, Check, Outcome
from fuzzgen.targets.driver import ASSEMBLER, RUNTIME, Confirmation, Harm, is_simulator


def joined(there: Outcome, on_cpu: Outcome, platform: str) -> Outcome:
    """The case has not passed `there`. The CPU's failure comes first: one bug has one symptom, and a quick check."""
    if on_cpu.verdict not in FAILING or (on_cpu.check is Check.BUILD and there.harm is not Harm.DOES_NOT_BUILD):
        return replace(there, platform=platform, stage=RUNTIME) if there.verdict in FAILING else there
    if there.verdict not in FAILING or there.stage not in (None, ASSEMBLER, RUNTIME):
        return replace(on_cpu, message=f"{on_cpu.message}\n{platform} gives no answer: {there.symptom}")
    first_line = there.message.partition("\n")[0]
    confirmed = on_cpu.confirmed([_witness(there, platform)])
    return replace(confirmed, message=f"{on_cpu.message}\nIt fails on {platform} too: {first_line}")


def _witness(there: Outcome, platform: str) -> Confirmation:
    if there.stage == ASSEMBLER:
        return "assembler"
    return "simulator" if is_simulator(platform) else "device"
