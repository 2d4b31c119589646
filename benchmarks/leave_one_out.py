"""Treats each shipped reproducer as a new bug, and counts those that the entries of other root causes would hide.

python benchmarks/leave_one_out.py

They hide it if they suppress its failure, or if the generator would drop the program, or repair it so that it no
longer fails in that way.
"""

from fuzzgen.generate.builder.refusals import Avoided
from fuzzgen.generate.program import validate
from fuzzgen.generate.steering.repairing import Steering
from fuzzgen.run.generated import program_job
from fuzzgen.run.runner import Options, runner_for
from fuzzgen.targets.registry import installed
from fuzzgen.triage.attribution import suppressed
from fuzzgen.triage.checking import up_to_the_check_of
from fuzzgen.triage.known.backlog import by_cause
from fuzzgen.triage.known.files import load_known
from fuzzgen.triage.rechecking import Reproducer


def ways_of_hiding(bug, others, runner):
    program = bug.reproducer()
    if not any(each.present_in(program.facts) for each in others.entries):
        return
    outcome = Reproducer(bug).recheck(runner, Options()).outcome
    if as_known := suppressed(others, program, outcome, runner, Options()):
        yield f"suppressed as {as_known.known}"
    avoid, kernels = list(others.avoid), [each.name for each in program.case.kernels]
    steering = Steering(avoid, may_change_planner=True, is_finished=True)
    try:
        repaired = steering.repaired(program.case, program.types, kernels, avoid)
    except Avoided as avoided:
        yield f"dropped for {others.avoid[avoided.trigger]}"
        return
    after = runner.check(program_job(validate(repaired.case)), up_to_the_check_of(outcome, Options()))
    if repaired.avoided and not bug.causes(after.failure):
        yield f"repaired for {', '.join(dict.fromkeys(others.avoid[each] for each in repaired.avoided))}"


def main():
    target = installed().name
    runner, known = runner_for(target), load_known(target)
    causes, hidden = by_cause(known.entries), 0
    for cause in causes:
        others = known.without({each.bug.id for each in cause})
        for each in cause:
            if ways := list(ways_of_hiding(each.bug, others, runner)):
                hidden += 1
                print(f"{each.bug.id}: {'; '.join(ways)}", flush=True)
    print(f"{hidden} of {len(known.entries)} entries, from {len(causes)} root causes, are hidden.")


if __name__ == "__main__":
    main()
