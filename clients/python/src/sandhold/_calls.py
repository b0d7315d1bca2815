"""The methods of service.proto, which says what each argument means. Both clients are made from these."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from ._codec import Json, decode, encode
from ._messages import GetSandboxResponse, HistoryResponse, ListSandboxesResponse, Match, Report
from ._protocol import Call, Request

Duration = timedelta | float
"""A number is in seconds."""


def list_sandboxes(
    *names: str,
    selector: str = "",
    namespace: str = "",
    targets: Sequence[str] = (),
    held: bool = False,
    open_holds: bool = False,
    all: bool = False,
    pid: int = 0,
    check: bool = False,
    page_size: int = 1000,
) -> Call[ListSandboxesResponse]:
    """Looks at the engines afresh, and reads every page. A target that is down is in `problems`."""
    first = _request(
        "ListSandboxes",
        names=names,
        selector=selector,
        namespace=namespace,
        targets=targets,
        held=held,
        open_holds=open_holds,
        all=all,
        pid=pid,
        check=check,
        page_size=page_size,
    )
    return decode(ListSandboxesResponse, (yield from _pages(first, "sandboxes", "problems")))


def get_sandbox(name: str) -> Call[GetSandboxResponse]:
    """Looks at one sandbox afresh."""
    return decode(GetSandboxResponse, (yield _request("GetSandbox", name=name)))


def watch_sandboxes(*names: str) -> Request:
    return _request("WatchSandboxes", names=names)


def plan(*, selector: str = "", namespace: str = "", at: datetime | None = None) -> Call[Report]:
    """Says what an apply would change, now or at another time."""
    return _report("Plan", selector=selector, namespace=namespace, at=at)


def history(
    *names: str,
    selector: str = "",
    targets: Sequence[str] = (),
    since: datetime | None = None,
    until: datetime | None = None,
    hold_id: str = "",
    page_size: int = 1000,
) -> Call[HistoryResponse]:
    """Says who did what, oldest first, and reads every page."""
    first = _request(
        "History",
        names=names,
        selector=selector,
        targets=targets,
        since=since,
        until=until,
        hold_id=hold_id,
        page_size=page_size,
    )
    return decode(HistoryResponse, (yield from _pages(first, "events", "problems")))


def suspend(*names: str, selector: str = "", namespace: str = "") -> Call[Report]:
    """Stops sandboxes that are neither declared Running nor leased."""
    return _report("Suspend", names=names, selector=selector, namespace=namespace)


def resume(
    *names: str, selector: str = "", namespace: str = "", hold_id: str = "", targets: Sequence[str] = ()
) -> Call[Report]:
    """Starts sandboxes that are not held. With a hold's ID, it closes that hold and starts only what ran before it."""
    return _report("Resume", names=names, selector=selector, namespace=namespace, hold_id=hold_id, targets=targets)


def take_lease(
    *names: str,
    selector: str = "",
    namespace: str = "",
    duration: Duration | None = None,
    until: datetime | None = None,
    reason: str = "",
) -> Call[Report]:
    """Takes or renews a lease once, and waits until the sandboxes run. Its default length is their idleAfter."""
    return _report(
        "Lease",
        names=names,
        selector=selector,
        namespace=namespace,
        duration=span(duration),
        until=until,
        reason=reason,
    )


def end_lease(*names: str, selector: str = "", namespace: str = "") -> Call[Report]:
    """Ends the leases of sandboxes, whoever took them. It stops nothing itself."""
    return _report("Lease", names=names, selector=selector, namespace=namespace, end=True)


def hold(
    *names: str,
    reason: str,
    selector: str = "",
    namespace: str = "",
    targets: Sequence[str] = (),
    match: Match | None = None,
    all: bool = False,
    pid: int = 0,
    hold_id: str = "",
    grace: Duration | None = None,
    freeze: bool = False,
    no_evidence: bool = False,
    dry_run: bool = False,
) -> Call[Report]:
    """Records a hold and stops its sandboxes. It succeeds once the hold is recorded, so check `stop_confirmed`."""
    return _report(
        "Hold",
        names=names,
        reason=reason,
        selector=selector,
        namespace=namespace,
        targets=targets,
        match=match,
        all=all,
        pid=pid,
        hold_id=hold_id,
        grace=span(grace),
        freeze=freeze,
        no_evidence=no_evidence,
        dry_run=dry_run,
    )


def release(
    *names: str,
    hold_id: str,
    reason: str = "",
    selector: str = "",
    namespace: str = "",
    targets: Sequence[str] = (),
    all: bool = False,
) -> Call[Report]:
    """Lifts a hold, and starts nothing."""
    return _report(
        "Release",
        names=names,
        hold_id=hold_id,
        reason=reason,
        selector=selector,
        namespace=namespace,
        targets=targets,
        all=all,
    )


def close_hold(
    *names: str, hold_id: str, selector: str = "", namespace: str = "", targets: Sequence[str] = (), all: bool = False
) -> Call[Report]:
    """Ends a Released hold, so that each sandbox's mode applies again. It starts nothing itself."""
    return _report(
        "Close", names=names, hold_id=hold_id, selector=selector, namespace=namespace, targets=targets, all=all
    )


def evidence(name: str, *, namespace: str = "") -> Request:
    return _request("Evidence", name=name, namespace=namespace)


def delete(name: str, *, native_id: str = "") -> Call[Report]:
    """Removes a sandbox and its storage, and keeps its holds. A native ID refuses any other sandbox of that name."""
    return _report("Delete", name=name, native_id=native_id)


def span(duration: Duration | None) -> timedelta | None:
    return duration if duration is None or isinstance(duration, timedelta) else timedelta(seconds=duration)


def _request(method: str, **fields: object) -> Request:
    return Request(method, encode(fields))


def _report(method: str, **fields: object) -> Call[Report]:
    return decode(Report, (yield _request(method, **fields)))


def _pages(first: Request, *paged: str) -> Call[Json]:
    """Returns the first page, with the lists of the later pages joined to it."""
    whole = page = yield first
    while token := page.get("nextPageToken"):
        page = yield Request(first.method, first.message | {"pageToken": token})
        for name in paged:
            whole.setdefault(name, []).extend(page.get(name, ()))
    return whole
