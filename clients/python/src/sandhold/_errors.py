"""What a call or a lease can raise."""

from ._messages import Problem, Report


class Error(Exception):
    """A call failed. A call on several sandboxes may fail for one and change the others: see `report`."""

    status: str = "unknown"
    """The Connect status, such as "not_found"."""
    code: str = ""
    """The stable cause, such as "HELD". It is empty if the server gave none."""
    hold_id: str = ""
    """The hold concerned, if there is one."""
    problem: Problem | None = None
    report: Report | None = None


class Refused(Error):
    """A hold, the server's files or the token's scopes forbid what was asked."""


class Unavailable(Error):
    """The server or an engine was not reached, or is busy. A change may have been made all the same."""

    status = "unavailable"


class LeaseLost(Error):
    """A renewal was refused, or none succeeded in time. The attributes are those of the last failure."""
