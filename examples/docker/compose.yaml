# docker compose up --detach creates the sandboxes; sandhold apply then sets their modes.
x-agent: &agent
  image: ${IMAGE:-busybox:1.37}
  command: [sh, -c, "trap exit TERM; while :; do date >> /notes.log; sleep 1; done"]
  network_mode: none
  restart: always

services:
  research:
    <<: *agent
    container_name: research-agent
  builder:
    <<: *agent
    container_name: builder-agent
