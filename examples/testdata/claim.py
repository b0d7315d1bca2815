"""Claims sandboxes from the warm pool "pool", as a user of the upstream SDK does.

Usage: claim.py NAMESPACE NAME[:LABEL=VALUE]...
"""

import sys

from k8s_agent_sandbox import SandboxClient


def claim(namespace: str, spec: str) -> None:
    """Makes one claim, and returns once its sandbox is ready."""
    name, _, label = spec.partition(":")
    key, _, value = label.partition("=")
    SandboxClient().create_sandbox(
        warmpool="pool",
        namespace=namespace,
        claim_name=name,
        labels={key: value} if label else None,
    )


if __name__ == "__main__":
    for spec in sys.argv[2:]:
        claim(sys.argv[1], spec)
