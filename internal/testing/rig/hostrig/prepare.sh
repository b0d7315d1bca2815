#!/bin/sh
# Makes $1/root a writable copy of the root folder $2, and fits its engines to a host that
# has no network and no cgroup controllers.
set -eu
cd "$1"
mkdir root upper work docker containers
mount -t overlay -o "volatile,lowerdir=$2,upperdir=upper,workdir=work" overlay root
cp -a root/home home

cd root/etc
tr -d - </proc/sys/kernel/random/uuid >machine-id
echo host >hostname
echo '127.0.0.1 localhost host' >hosts
echo LANG=C.UTF-8 >default/locale

# No timer fires during a test, and libvirtd starts only when a client calls.
rm systemd/system/timers.target.wants/* systemd/system/multi-user.target.wants/*virt*
# Without udev, libvirt's driver for devices can stall the daemon's exit for 30 s.
rm ../usr/lib/*/libvirt/connection-driver/libvirt_driver_nodedev.so

mkdir -p docker containers/containers.conf.d
cat >docker/daemon.json <<END
{
  "bridge": "none",
  "iptables": false,
  "ip-forward": false
}
END
cat >containers/containers.conf.d/rig.conf <<END
[containers]
netns = "none"
pids_limit = 0
default_ulimits = []
END
cat >>libvirt/qemu.conf <<END
security_driver = "none"
remember_owner = 0
cgroup_controllers = []
namespaces = []
max_core = 0
END
