# The sandboxes of manifests.yaml, in the current context's cluster and namespace.
sandboxes:
  builder:
    target: kubernetes
    mode: Suspended
    gracePeriod: 5s
  research:
    target: kubernetes
    claim: research
    mode: Running
    shutdownTime: 2030-01-31T18:00:00Z # written to the Sandbox, so it holds with sandhold off
