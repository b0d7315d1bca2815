# The containers come from compose.yaml. An alert may hold any agent, and never the database.
sandboxes:
  agents:
    target: docker
    match: {labels: {role: agent}}
    holdOnAlert: true
  database:
    target: docker
