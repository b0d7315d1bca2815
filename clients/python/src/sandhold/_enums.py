"""The enums of report.proto."""

from enum import StrEnum
from typing import Self


class _Open(StrEnum):
    """An enum that keeps a value from a newer server. Such a value equals none of the members."""

    @classmethod
    def _missing_(cls, value: object) -> Self:
        member = str.__new__(cls, value)
        member._name_ = member._value_ = str(value)
        return member


class Mode(_Open):
    """What a sandbox is meant to be doing. UNSPECIFIED leaves that to someone else."""

    UNSPECIFIED = "MODE_UNSPECIFIED"
    RUNNING = "MODE_RUNNING"
    SUSPENDED = "MODE_SUSPENDED"


class Phase(_Open):
    """What an engine shows a sandbox to be doing. UNKNOWN never counts as stopped."""

    UNSPECIFIED = "PHASE_UNSPECIFIED"
    UNKNOWN = "PHASE_UNKNOWN"
    STARTING = "PHASE_STARTING"
    RUNNING = "PHASE_RUNNING"
    STOPPING = "PHASE_STOPPING"
    PAUSED = "PHASE_PAUSED"
    SUSPENDED = "PHASE_SUSPENDED"
    EXPIRED = "PHASE_EXPIRED"
    FAILED = "PHASE_FAILED"
    DELETING = "PHASE_DELETING"
    MISSING = "PHASE_MISSING"


class HoldState(_Open):
    """How far a hold has come. A hold only moves forward."""

    UNSPECIFIED = "HOLD_STATE_UNSPECIFIED"
    ACTIVE = "HOLD_STATE_ACTIVE"
    RELEASED = "HOLD_STATE_RELEASED"
    CLOSED = "HOLD_STATE_CLOSED"


class Enforcement(_Open):
    """How a hold binds other clients."""

    UNSPECIFIED = "ENFORCEMENT_UNSPECIFIED"
    DETECTED = "ENFORCEMENT_DETECTED"
    PREVENTED = "ENFORCEMENT_PREVENTED"


class Action(_Open):
    """One kind of change."""

    UNSPECIFIED = "ACTION_UNSPECIFIED"
    HOLD = "ACTION_HOLD"
    RELEASE = "ACTION_RELEASE"
    CLOSE = "ACTION_CLOSE"
    SUSPEND = "ACTION_SUSPEND"
    RESUME = "ACTION_RESUME"
    DELETE = "ACTION_DELETE"
    UPDATE = "ACTION_UPDATE"


class Outcome(_Open):
    """How an action ended. It is UNSPECIFIED in a plan."""

    UNSPECIFIED = "OUTCOME_UNSPECIFIED"
    DONE = "OUTCOME_DONE"
    OPEN = "OUTCOME_OPEN"
    FAILED = "OUTCOME_FAILED"
    REFUSED = "OUTCOME_REFUSED"
    SKIPPED = "OUTCOME_SKIPPED"
    ABANDONED = "OUTCOME_ABANDONED"


class Severity(_Open):
    """How much a problem counts."""

    UNSPECIFIED = "SEVERITY_UNSPECIFIED"
    WARNING = "SEVERITY_WARNING"
    REFUSED = "SEVERITY_REFUSED"
    ERROR = "SEVERITY_ERROR"
    UNCONFIRMED = "SEVERITY_UNCONFIRMED"
