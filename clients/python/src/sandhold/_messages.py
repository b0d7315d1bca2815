"""The messages of report.proto and service.proto, which say what each field means.

A field whose name is a keyword in Python ends with an underscore here.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from ._enums import Action, Enforcement, HoldState, Mode, Outcome, Phase, Severity


@dataclass(frozen=True, kw_only=True)
class Report:
    """The result of an operation."""

    changes: tuple[Change, ...] = ()
    sandboxes: tuple[Sandbox, ...] = ()
    problems: tuple[Problem, ...] = ()
    unchanged: int = 0
    due: tuple[Due, ...] = ()
    searched: tuple[Search, ...] = ()
    evidence: tuple[Evidence, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What was saved of one sandbox: by a hold, before its stop, or in a bundle."""

    name: str = ""
    address: str = ""
    planned: bool = False
    earlier: bool = False
    folder: str = ""
    saved: tuple[str, ...] = ()
    missed: tuple[str, ...] = ()
    lost: str = ""


@dataclass(frozen=True, kw_only=True)
class Sandbox:
    """What is wanted of one sandbox, and what was seen of it."""

    name: str = ""
    address: str = ""
    key: str = ""
    groups: tuple[str, ...] = ()
    endpoint: str = ""
    native_id: str = ""

    mode: Mode = Mode.UNSPECIFIED
    wanted: Phase = Phase.UNSPECIFIED
    shutdown_time: datetime | None = None
    next_change: datetime | None = None
    delete_time: datetime | None = None
    lease: Lease | None = None
    idle_after_seconds: float = 0.0
    suspend_time: datetime | None = None

    phase: Phase = Phase.UNSPECIFIED
    detail: str = ""
    conditions: tuple[Condition, ...] = ()
    images: tuple[str, ...] = ()
    storage: tuple[str, ...] = ()
    intents: tuple[Intent, ...] = ()

    held: bool = False
    stop_confirmed: bool = False
    frozen: bool = False
    marker_confirmed: bool = False
    enforcement: Enforcement = Enforcement.UNSPECIFIED
    holds: tuple[Hold, ...] = ()
    gone: tuple[GoneSandbox, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Lease:
    """Says that a sandbox is in use, and should be kept Running until a time."""

    until: datetime | None = None
    holder: str = ""
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class Hold:
    """An order to keep a sandbox down. Its ID is used once."""

    id: str = ""
    state: HoldState = HoldState.UNSPECIFIED
    reason: str = ""
    actor: str = ""
    created_at: datetime | None = None
    released_by: str = ""
    released_at: datetime | None = None
    freeze: bool = False
    declared_at: str = ""
    phase_before: Phase = Phase.UNSPECIFIED
    release_reason: str = ""
    closed_by: str = ""
    closed_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class GoneSandbox:
    """A held sandbox that no longer exists."""

    hold_id: str = ""
    native_id: str = ""
    image: str = ""


@dataclass(frozen=True, kw_only=True)
class Condition:
    """A detail that an engine reports beside the phase."""

    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""


@dataclass(frozen=True, kw_only=True)
class Intent:
    """A transition that was begun and not seen to end."""

    action: Action = Action.UNSPECIFIED
    since: datetime | None = None
    actor: str = ""


@dataclass(frozen=True, kw_only=True)
class Change:
    """One action on one sandbox."""

    name: str = ""
    address: str = ""
    native_id: str = ""
    action: Action = Action.UNSPECIFIED
    reason: str = ""
    from_: Phase = Phase.UNSPECIFIED
    to: Phase = Phase.UNSPECIFIED
    effect: str = ""
    hold: Hold | None = None
    enforces: bool = False
    violation: bool = False
    outcome: Outcome = Outcome.UNSPECIFIED
    command: str = ""


@dataclass(frozen=True, kw_only=True)
class Problem:
    """Something that went wrong, or that a person should know."""

    severity: Severity = Severity.UNSPECIFIED
    code: str = ""
    name: str = ""
    address: str = ""
    hold_id: str = ""
    file: str = ""
    line: int = 0
    message: str = ""


@dataclass(frozen=True, kw_only=True)
class Due:
    """A suspend or a delete that will be asked for later."""

    name: str = ""
    address: str = ""
    action: Action = Action.UNSPECIFIED
    time: datetime | None = None
    reason: str = ""
    lease: Lease | None = None


@dataclass(frozen=True, kw_only=True)
class Search:
    """Where an operation has looked on one target."""

    target: str = ""
    namespaces: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Event:
    """One entry of the history."""

    serial: int = 0
    time: datetime | None = None
    name: str = ""
    address: str = ""
    endpoint: str = ""
    native_id: str = ""
    action: Action = Action.UNSPECIFIED
    hold_id: str = ""
    reason: str = ""
    actor: str = ""
    commit: str = ""
    run_url: str = ""
    violation: bool = False
    outcome: Outcome = Outcome.UNSPECIFIED
    ended_at: datetime | None = None
    phase: Phase = Phase.UNSPECIFIED
    detail: str = ""


@dataclass(frozen=True, kw_only=True)
class ListSandboxesResponse:
    """All the pages of a listing, which show one moment."""

    sandboxes: tuple[Sandbox, ...] = ()
    problems: tuple[Problem, ...] = ()
    searched: tuple[Search, ...] = ()


@dataclass(frozen=True, kw_only=True)
class GetSandboxResponse:
    """One sandbox, seen afresh."""

    sandbox: Sandbox = Sandbox()
    problems: tuple[Problem, ...] = ()


@dataclass(frozen=True, kw_only=True)
class WatchSandboxesResponse:
    """Sandboxes that have changed. `current` says that the reader now has all that the watcher has seen."""

    sandboxes: tuple[Sandbox, ...] = ()
    removed: tuple[str, ...] = ()
    current: bool = False


@dataclass(frozen=True, kw_only=True)
class HistoryResponse:
    """All the pages of a history, oldest event first."""

    events: tuple[Event, ...] = ()
    problems: tuple[Problem, ...] = ()


@dataclass(frozen=True, kw_only=True)
class EvidenceResponse:
    """One piece of a bundle. Only the last has the report."""

    data: bytes = b""
    report: Report | None = None


@dataclass(frozen=True, kw_only=True)
class Match:
    """Chooses sandboxes, declared or not, by what their engine says of them."""

    labels: Mapping[str, str] = field(default_factory=dict)
    image: str = ""
    namespace: str = ""
    claim_labels: Mapping[str, str] = field(default_factory=dict)
    pod_labels: Mapping[str, str] = field(default_factory=dict)
    namespace_labels: Mapping[str, str] = field(default_factory=dict)
    except_: Match | None = None
