"""The cores of one launch, inside one of several ranks that take turns."""

from fuzzgen.oracle.turns import take_turns, wait_until


def test_a_barrier_holds_while_a_core_waits_for_another_rank(driver):
    from fuzzgen.targets.pl.interpreter.team import Team

    events = []

    def first_rank():
        team = Team()
        team.start(lambda: (team.wait_for_all(), events.append("past the barrier")))
        team.start(lambda: (wait_until(lambda: events), events.append("heard"), team.wait_for_all()))
        team.finish()

    assert take_turns([first_rank, lambda: events.append("sent")])
    assert events == ["sent", "heard", "past the barrier"]
