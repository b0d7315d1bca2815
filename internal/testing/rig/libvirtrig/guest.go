//go:build e2e

package libvirtrig

import (
	"bytes"
	_ "embed" // For the guest's source.
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

//go:embed guest.asm
var guestSource string

// Order is a byte that the guest acts on.
type Order byte

// The orders, as guest.asm numbers them.
const (
	Ping Order = iota
	Sleep
	Panic
	IgnoreButton
)

const sector = 512

const domainXML = `<domain type='qemu'>
  <name>%s</name>
  <memory unit='MiB'>8</memory>
  <os><type arch='x86_64' machine='pc'>hvm</type></os>
  <features><acpi/></features>
  <pm><suspend-to-mem enabled='yes'/></pm>
  <on_crash>preserve</on_crash>
  <devices>
    <disk type='file' device='disk'><driver type='raw'/><source file='%s'/><target dev='hda'/></disk>
    <serial type='unix'><source mode='bind' path='%s'/></serial>
    <panic model='isa'/>
    <controller type='usb' model='none'/>
    <memballoon model='none'/>
  </devices>
</domain>`

func (e *Engine) assembleGuest(t testing.TB) {
	t.Helper()
	const script = `cd "$1"; x86_64-linux-gnu-as -o guest.o; x86_64-linux-gnu-objcopy -O binary -j .text guest.o guest.img; truncate -s 1M guest.img`
	_, err := rig.Command(nil, guestSource, "sh", "-ec", script, "sh", e.dir)
	rig.Must(t, err)
}

// Disk returns the path of a guest's disk.
func (e *Engine) Disk(name string) string { return e.Path("disks/" + name + ".img") }

// Provision gives a guest a new disk, and returns the path of XML that describes it.
func (e *Engine) Provision(t testing.TB, name string) string {
	t.Helper()
	image, err := os.ReadFile(e.Path("guest.img"))
	rig.Must(t, err)
	rig.Must(t, os.WriteFile(e.Disk(name), image, 0o600))
	path := e.Path(name + ".xml")
	rig.Must(t, os.WriteFile(path, fmt.Appendf(nil, domainXML, name, e.Disk(name), e.Path(name+".tty")), 0o600))
	return path
}

// Create implements [rig.Engine], and returns once the guest has booted.
func (e *Engine) Create(t testing.TB, name string) {
	t.Helper()
	e.Must(t, "define", e.Provision(t, name))
	rig.Must(t, e.Start(t, name))
	e.Tell(t, name, Ping)
}

// Tell gives the guest an order, and waits for those that it can confirm.
func (e *Engine) Tell(t testing.TB, name string, order Order) {
	t.Helper()
	e.send(t, name, []byte{byte(order)}, order == Ping || order == IgnoreButton)
}

func (e *Engine) send(t testing.TB, name string, data []byte, echoed bool) {
	t.Helper()
	tty, err := net.Dial("unix", e.Path(name+".tty"))
	rig.Must(t, err)
	t.Cleanup(func() { _ = tty.Close() })
	_, err = tty.Write(data)
	rig.Must(t, errors.Join(err, tty.SetDeadline(time.Now().Add(time.Minute))))
	if echoed {
		_, err = io.ReadFull(tty, data)
		rig.Must(t, errors.Join(err, tty.Close()))
	}
}

// Declaration implements [rig.Engine].
func (e *Engine) Declaration(name string) map[string]any {
	return map[string]any{"target": "libvirt", "name": name}
}

// Start implements [rig.Engine].
func (e *Engine) Start(_ testing.TB, name string) error {
	_, err := e.Virsh("start", name)
	return err
}

// Running implements [rig.Engine].
func (e *Engine) Running(t testing.TB, name string) bool {
	t.Helper()
	return strings.Contains("\n"+e.Must(t, "list", "--name", "--state-running")+"\n", "\n"+name+"\n")
}

// Remove implements [rig.Engine].
func (e *Engine) Remove(t testing.TB, name string) {
	t.Helper()
	_, _ = e.Virsh("destroy", name) // It may be off already.
	e.Must(t, "undefine", "--managed-save", name)
	rig.Must(t, os.Remove(e.Disk(name)))
}

var markerNamespace = regexp.MustCompile(`https://sandhold\.github\.io/marker/[^"']+`)

// DropMarker implements [rig.Engine].
func (e *Engine) DropMarker(t testing.TB, name string) {
	t.Helper()
	for scope, dump := range map[string][]string{"--current": {"dumpxml", name}, "--config": {"dumpxml", "--inactive", name}} {
		for _, namespace := range markerNamespace.FindAllString(e.Must(t, dump...), -1) {
			e.Must(t, "metadata", name, namespace, "--remove", scope)
		}
	}
}

// Write implements [rig.Engine]: the guest itself puts the word on its disk.
func (e *Engine) Write(t testing.TB, name, word string) {
	t.Helper()
	e.send(t, name, []byte(word+"\n"), true)
}

// Read implements [rig.Engine].
func (e *Engine) Read(t testing.TB, name string) string {
	t.Helper()
	image, err := os.ReadFile(e.Disk(name))
	rig.Must(t, err)
	word, _, _ := bytes.Cut(image[sector:2*sector], []byte("\n"))
	return string(bytes.Trim(word, "\x00"))
}
