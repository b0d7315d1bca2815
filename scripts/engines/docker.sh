# shellcheck shell=bash
# openssh serves ssh:// hosts, and systemd runs the guard.
debian docker.io busybox-static openssh-client openssh-server systemd curl
conda compose docker-compose
conda cue cue # The example CUE module must pass its vet.
conda grpcurl grpcurl # A client for the API that shares no code with it.
scripts/host
