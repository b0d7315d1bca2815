# Create the domain from any bootable image, then apply:
#
#   export LIBVIRT_DEFAULT_URI=qemu:///system
#   virsh vol-create-as default research-vm.qcow2 20G --format qcow2
#   virsh vol-upload --pool default research-vm.qcow2 IMAGE.qcow2
#   virsh define domain.xml
#   sandhold apply
sandboxes:
  research:
    target: libvirt
    name: research-vm
    mode: Running
    gracePeriod: 30s
