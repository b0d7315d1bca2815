# shellcheck shell=bash
# binutils assembles the guest, and qemu-utils serves the storage pools.
debian libvirt-daemon libvirt-daemon-driver-qemu libvirt-clients qemu-system-x86 qemu-utils seabios binutils-x86-64-linux-gnu mount
