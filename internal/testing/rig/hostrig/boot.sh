#!/bin/sh
# Boots the root folder $1/root in the cgroup $2, and runs until that host powers off.
# It is started in mount and cgroup namespaces of its own. scripts/isolate removes the cgroup.
set -eu

# systemd 257 needs cgroup v2 alone, whatever this machine mounts.
mount -t tmpfs tmpfs /sys/fs/cgroup
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -p "/sys/fs/cgroup/$2"
echo $$ >"/sys/fs/cgroup/$2/cgroup.procs"
mount -t tmpfs tmpfs /run

# An engine cannot keep its overlays on another overlay, so its storage is in plain folders.
SYSTEMD_SECCOMP=0 exec systemd-nspawn --boot --directory "$1/root" --machine host --private-network \
	--register=no --keep-unit --capability=all --console=pipe --link-journal=no --resolv-conf=off --timezone=off \
	--bind "$1/docker:/var/lib/docker" --bind "$1/containers:/var/lib/containers" --bind "$1/home:/home"
