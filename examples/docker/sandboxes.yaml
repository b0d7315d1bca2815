# The containers come from compose.yaml.
sandboxes:
  research:
    target: docker
    name: research-agent
    mode: Running
  builder:
    target: docker
    name: builder-agent
    mode: Suspended
    gracePeriod: 5s
