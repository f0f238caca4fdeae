import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from browsing import wait_until

from kattn_core.dashboard import turns
from kattn_core.dashboard.turns import Line


@pytest.fixture(autouse=True)
def _quick_looks(monkeypatch):
    monkeypatch.setattr(turns, "_LOOK_SECONDS", 0.01)


def test_visitors_are_served_in_order_within_the_budget_and_see_their_place():
    line, served, places, working = Line(100), [], {}, []
    sizes, most, go_on = [60, 30, 500, 60, 60, 10], [], threading.Event()

    def visit(number):
        with line.turn(sizes[number], number, lambda place: places.update({number: place})):
            served.append(number)
            working.append(sizes[number])
            most.append(list(working))
            go_on.wait()
            working.remove(sizes[number])

    with ThreadPoolExecutor(len(sizes)) as pool:
        for number in range(len(sizes)):
            pool.submit(visit, number)
            wait_until(lambda number=number: number in served or number in places, 10)
        seen = list(served), dict(places)
        go_on.set()
    assert seen == ([0, 1], {2: 1, 3: 2, 4: 3, 5: 4})
    assert served[:4] == [0, 1, 2, 3] and len(served) == 6
    assert [together for together in most if sum(together) > 100] == [[500]]


def test_a_visitor_who_leaves_or_fails_holds_nobody_up():
    line = Line(100)

    def leave(place):
        raise KeyboardInterrupt

    with pytest.raises(ZeroDivisionError), line.turn(100, 0, leave):
        with pytest.raises(KeyboardInterrupt), line.turn(100, 1, leave):
            pass
        raise ZeroDivisionError
    with line.turn(100, 2, pytest.fail):
        pass
