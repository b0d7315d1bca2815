sandboxes:
  research:
    target: lab
    name: research-agent
    mode: Running
    gracePeriod: 20s
    labels: {team: ml}

  # Whichever containers have this label, in office hours only.
  notebooks:
    target: lab
    match: {labels: {role: notebook}}
    schedule: {timeZone: Europe/Berlin, running: ["Mon-Fri 08:00-19:00"]}
    labels: {team: ml}

  # From this time on it is stopped, with its files kept, whatever its mode says.
  trial:
    target: lab
    name: trial-agent
    mode: Running
    shutdownTime: 2026-09-30T17:00:00Z
    labels: {team: web}
