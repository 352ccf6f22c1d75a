"""Idle threads help a busy one, and busy ones are never waited for."""

import threading

import pytest

from harpynet.threads import count_hands, ordered_map, shared_map


def test_idle_threads_take_a_share():
    together = threading.Barrier(3, timeout=30)

    def part(number):
        together.wait()
        return -number

    (answers,) = ordered_map(lambda _: shared_map(part, [1, 2, 3]), [None], jobs=3)
    assert answers == [-1, -2, -3]


def test_busy_threads_do_their_own_parts():
    together = threading.Barrier(2, timeout=30)

    def work(_):
        together.wait()
        helpers = shared_map(lambda _: threading.get_ident(), range(4))
        together.wait()
        return set(helpers) == {threading.get_ident()}

    assert all(ordered_map(work, range(2), jobs=2))


def test_one_job_is_one_thread():
    assert list(ordered_map(lambda _: count_hands(), [None], jobs=1)) == [1]


def test_an_error_in_a_part_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(ordered_map(lambda _: shared_map(lambda n: 1 / n, [0, 1, 2]), [None], jobs=2))
