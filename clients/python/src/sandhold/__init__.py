"""A client for sandhold's API.

>>> with sandhold.Client() as client, client.lease("dev-7"):
...     work()  # dev-7 runs, and is not suspended for idleness.
"""

from ._client import AsyncClient, Client
from ._enums import Action, Enforcement, HoldState, Mode, Outcome, Phase, Severity
from ._errors import Error, LeaseLost, Refused, Unavailable
from ._lease import AsyncKeptLease, KeptLease
from ._messages import (
    Change,
    Condition,
    Due,
    Event,
    Evidence,
    EvidenceResponse,
    GetSandboxResponse,
    GoneSandbox,
    HistoryResponse,
    Hold,
    Intent,
    Lease,
    ListSandboxesResponse,
    Match,
    Problem,
    Report,
    Sandbox,
    Search,
    WatchSandboxesResponse,
)

__all__ = [
    "Action",
    "AsyncClient",
    "AsyncKeptLease",
    "Change",
    "Client",
    "Condition",
    "Due",
    "Enforcement",
    "Error",
    "Event",
    "Evidence",
    "EvidenceResponse",
    "GetSandboxResponse",
    "GoneSandbox",
    "HistoryResponse",
    "Hold",
    "HoldState",
    "Intent",
    "KeptLease",
    "Lease",
    "LeaseLost",
    "ListSandboxesResponse",
    "Match",
    "Mode",
    "Outcome",
    "Phase",
    "Problem",
    "Refused",
    "Report",
    "Sandbox",
    "Search",
    "Severity",
    "Unavailable",
    "WatchSandboxesResponse",
]
