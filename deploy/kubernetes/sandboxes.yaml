# What the replicas apply. As shipped, it declares no sandbox, so they only enforce holds.
targets:
  kubernetes: {driver: kubernetes, namespace: "*"}

# sandboxes:
#   research:
#     target: kubernetes
#     namespace: agents
#     schedule: {timeZone: Europe/Berlin, running: ["Mon-Fri 08:00-19:00"]}
