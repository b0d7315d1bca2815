# The container comes from compose.yaml.
sandboxes:
  app:
    target: docker
    idleAfter: 15m
