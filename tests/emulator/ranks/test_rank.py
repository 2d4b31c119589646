"""Loads, stores, notifies and waits between ranks."""

import pytest

from fuzzgen.emulator import FaultKind
from tests.emulator.cores import raises
from tests.emulator.ranks.programs import Host, Steps, run

RACE, DEADLOCK = FaultKind.RACE, FaultKind.ENDLESS_LOOP


def test_ranks_read_what_the_other_wrote_before_its_notify(tmp_path):
    kernels = [Steps(me).write(me, 5 + me).notify(1 - me).wait().read(1 - me) for me in (0, 1)]
    assert run(tmp_path, *kernels)[:, 0].tolist() == [6, 5]


@pytest.mark.parametrize("writer", [0, 1])
def test_a_read_without_a_wait_is_a_race_whichever_rank_runs_first(tmp_path, writer):
    kernels = {writer: Steps(writer).write(writer, 5).notify(1 - writer), 1 - writer: Steps(1 - writer).read(writer)}
    with raises(RACE, f"(?s)data of rank {writer}.*on rank 1.*on rank 0"):
        run(tmp_path, kernels[0], kernels[1])


def test_a_write_after_the_notify_is_a_race(tmp_path):
    with raises(RACE):
        run(tmp_path, Steps(0).notify(1).write(0, 5), Steps(1).wait().read(0))


def test_a_notify_does_not_tell_of_a_write_without_a_fence(tmp_path):
    with raises(RACE, "with no fence after it"):
        run(tmp_path, Steps(0).write(0, 5, fence=False).notify(1), Steps(1).wait().read(0))


def test_a_buffer_is_used_again_only_after_its_reader_has_answered(tmp_path):
    def reader():
        return Steps(1).wait().read(0).notify(0)

    assert run(tmp_path / "a", Steps(0).write(0, 5).notify(1).wait().write(0, 6), reader())[1, 0] == 5
    with raises(RACE):
        run(tmp_path / "b", Steps(0).write(0, 5).notify(1).write(0, 6), reader())


def test_order_passes_through_a_third_rank(tmp_path):
    kernels = Steps(0).write(0, 5).notify(1), Steps(1).wait().notify(2), Steps(2).wait().read(0)
    assert run(tmp_path, *kernels)[2, 0] == 5


@pytest.mark.parametrize("peer", [1, 2])
def test_a_wait_for_one_of_two_notifies_orders_after_neither(tmp_path, peer):
    def senders():
        return [Steps(me).write(me, me).notify(0) for me in (1, 2)]

    assert run(tmp_path / "a", Steps(0).wait(2).read(peer), *senders())[0, 0] == peer
    with raises(RACE):
        run(tmp_path / "b", Steps(0).wait(1).read(peer), *senders())


def test_a_wait_for_one_of_two_notifies_orders_after_what_both_follow(tmp_path):
    first, second = Steps(1).write(1, 5).notify(2).notify(0), Steps(2).wait().notify(0)
    assert run(tmp_path, Steps(0).wait(1).read(1), first, second)[0, 0] == 5


@pytest.mark.parametrize("waits", [1, 3])
def test_a_notify_behind_other_waits_can_take_the_place_of_an_earlier_one(tmp_path, waits):
    def others():
        rival, partner = Steps(2), Steps(3)
        for count in range(1, waits + 1):
            partner.notify(2).wait(count)
            rival.wait(count).notify(3)
        return Steps(1).write(1, 5).notify(0), rival.notify(0), partner

    with raises(RACE, "data of rank 1"):
        run(tmp_path / "a", Steps(0).wait().read(1), *others())
    # The run is repeated here too, and must start from the same values.
    adding = Steps(0).write(0, 2).put(0, 1, atomic="add").wait().read(0, row=1)
    assert run(tmp_path / "b", adding, *others())[0, 1] == 2


def test_a_wait_orders_after_only_as_many_notifies_as_it_counts(tmp_path):
    def sender():
        return Steps(1).write(1, 5, row=0).notify(0).write(1, 6, row=1).notify(0)

    assert run(tmp_path / "a", Steps(0).wait(1).read(1).wait(2).read(1, row=1), sender())[0, :2].tolist() == [5, 6]
    with raises(RACE):
        run(tmp_path / "b", Steps(0).wait(1).read(1, row=1), sender())


def test_a_counter_that_is_taken_back_must_be_waited_for_again(tmp_path):
    def sender():
        return Steps(1).notify(0).wait().write(1, 5).notify(0)

    assert run(tmp_path / "a", Steps(0).wait().notify(0, -1).notify(1).wait().read(1), sender())[0, 0] == 5
    with raises(RACE):
        run(tmp_path / "b", Steps(0).wait().notify(1).wait().read(1), sender())


def test_a_set_races_with_another_ranks_add(tmp_path):
    with raises(RACE, "two notifies of cell 0 of signal of rank 0"):
        run(tmp_path, Steps(0).notify(0, 0, "set"), Steps(1).notify(0))


def test_a_wait_for_an_exact_value_can_miss_it(tmp_path):
    with raises(DEADLOCK, "to be 1, and it is 2"):
        run(tmp_path, Steps(0).wait(1, "eq"), Steps(1).notify(0, 1, "set").notify(0, 2, "set"))


def test_a_deadlock_names_who_waits_for_whom(tmp_path):
    with raises(DEADLOCK, r"on rank 0 at \S+ waits for .* and it is 0\n.* on rank 1 at \S+ does not get as far as"):
        run(tmp_path, Steps(0).wait().notify(1), Steps(1).wait().notify(0))


def test_a_deadlock_says_if_no_notify_is_left(tmp_path):
    with raises(DEADLOCK, "at least 2, and it is 1\n    no rank has a notify left"):
        run(tmp_path, Steps(0).wait(2), Steps(1).notify(0))


def test_a_peer_outside_the_domain_is_out_of_bounds(tmp_path):
    with raises(FaultKind.OUT_OF_BOUNDS, "not one of the 2 ranks"):
        run(tmp_path, Steps(0).read(2), Steps(1))


def test_atomic_puts_add_up_and_plain_ones_race(tmp_path):
    def kernels(atomic):
        senders = [Steps(me).write(me, me).put(0, 1, atomic).notify(0) for me in (1, 2)]
        return Steps(0).wait(2).read(0, row=1), *senders

    assert run(tmp_path / "a", *kernels("add"))[0, 1] == 3
    with raises(RACE):
        run(tmp_path / "b", *kernels("none"))


@pytest.mark.parametrize("wait", [Steps.wait, Steps.defer_wait])
def test_order_passes_through_the_tasks_of_both_ranks(tmp_path, wait):
    def result(folder, in_order):
        host = Host(folder).dispatch(Steps(0).write(0, 5), Steps(0).notify(1), in_order=in_order)
        return host.dispatch(wait(Steps(1)), Steps(1).read(0)).run()

    assert result(tmp_path / "a", in_order=True)[1, 0] == 5
    with raises(RACE):
        result(tmp_path / "b", in_order=False)


def test_a_task_that_waits_holds_up_only_those_that_depend_on_it(tmp_path):
    def result(folder, in_order):
        host = Host(folder)
        for me in (0, 1):
            host.dispatch(Steps(me).wait().read(1 - me), Steps(me).write(me, 5 + me).notify(1 - me), in_order=in_order)
        return host.run()

    assert result(tmp_path / "a", in_order=False)[:, 0].tolist() == [6, 5]
    with raises(DEADLOCK):
        result(tmp_path / "b", in_order=True)
