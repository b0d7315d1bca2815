#!/bin/sh
# Boots the root folder $1/root, and runs until that host powers off.
set -eu
mount -t tmpfs tmpfs /run

# An engine cannot keep its overlays on another overlay, so its storage is in plain folders.
SYSTEMD_SECCOMP=0 exec systemd-nspawn --boot --directory "$1/root" --machine host --private-network \
	--register=no --keep-unit --capability=all --console=pipe --link-journal=no --resolv-conf=off --timezone=off \
	--bind "$1/docker:/var/lib/docker" --bind "$1/containers:/var/lib/containers" --bind "$1/home:/home"
