# The containers come from create.sh.
sandboxes:
  research:
    target: podman
    name: research-agent
    mode: Running
  builder:
    target: podman
    name: builder-agent
    mode: Suspended
    gracePeriod: 5s
