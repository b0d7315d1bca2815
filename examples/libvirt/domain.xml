<domain type='kvm'>
  <name>research-vm</name>
  <memory unit='GiB'>2</memory>
  <os><type>hvm</type></os>
  <!-- Without ACPI the guest cannot be asked to shut down. -->
  <features><acpi/></features>
  <devices>
    <disk type='volume' device='disk'>
      <driver type='qcow2'/>
      <source pool='default' volume='research-vm.qcow2'/>
      <target dev='vda' bus='virtio'/>
    </disk>
    <console type='pty'/>
  </devices>
</domain>
