"""A turn only orders threads: it never keeps one waiting for long."""

import threading

from evidence.execution.turns import Turns


def in_a_thread(work):
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    thread.join(10)
    return not thread.is_alive()


def test_a_turn_that_is_never_given_up_is_taken_over():
    turns = Turns()
    turns.take()
    assert in_a_thread(lambda: (turns.take(), turns.give_up()))
    turns.give_up()
    assert not turns._lock.locked()


def test_who_lost_a_turn_cannot_give_up_the_next():
    turns = Turns()
    turns.take()
    assert in_a_thread(turns.take)
    turns.give_up()
    assert turns._lock.locked()
