# shellcheck shell=bash
# binutils assembles the guest, qemu-utils serves the storage pools, and openssh serves qemu+ssh:// hosts.
debian libvirt-daemon libvirt-daemon-driver-qemu libvirt-clients qemu-system-x86 qemu-utils seabios binutils-x86-64-linux-gnu mount
debian openssh-client openssh-server
unpacked libvirt-profile libvirt-daemon-system # A test reads its AppArmor profile.
