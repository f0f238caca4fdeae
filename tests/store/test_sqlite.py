"""A database is upgraded once, however many processes arrive at it together."""

from kattn_core.store import holdings, sqlite


def test_one_that_another_process_has_just_made_is_not_made_again(home, monkeypatch):
    holdings.publish(["upload:one"])
    real, stale = sqlite._version, [0]  # what it saw before it waited for the other's lock
    monkeypatch.setattr(sqlite, "_version", lambda connection: stale.pop() if stale else real(connection))
    assert holdings.published() == {"upload:one"}
