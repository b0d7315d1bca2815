# The Sandbox of manifests.yaml, in the current context's cluster and namespace.
sandboxes:
  app:
    target: kubernetes
    idleAfter: 15m
