services:
  agent: &idle
    image: ${IMAGE:-busybox:1.37}
    container_name: agent
    command: [sh, -c, "trap exit TERM; while true; do sleep 60 & wait; done"]
    network_mode: none
    labels: {role: agent}
  database:
    <<: *idle
    container_name: database
    labels: {role: database}
