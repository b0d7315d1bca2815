# shellcheck shell=bash
debian podman conmon runc crun busybox-static openssh-client openssh-server curl
conda podman-5 'podman=5.8'
conda compose docker-compose
scripts/host
