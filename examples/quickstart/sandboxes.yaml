# Two sandboxes on the process driver, which needs no engine. Each is a command and a folder.
sandboxes:
  research:
    target: process
    command: [sh, -c, "while :; do date >> notes.log; sleep 1; done"]
    workdir: ./work/research
    mode: Running
  builder:
    target: process
    command: [sh, -c, "while :; do date >> build.log; sleep 1; done"]
    workdir: ./work/builder
    mode: Suspended
