#!/bin/sh
# Creates the sandboxes; sandhold apply then sets their modes. It needs Podman's service:
# systemctl --user enable --now podman.socket
set -eu
for name in research-agent builder-agent; do
	podman run --detach --name "$name" --network none "${IMAGE:-docker.io/library/busybox:1.37}" \
		sh -c 'trap exit TERM; while :; do date >> /notes.log; sleep 1; done'
done
