package libvirt

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/local"
)

var _ interface {
	drivers.Detector
	drivers.Tracer
} = (*driver)(nil)

func (d *driver) Detect(ctx context.Context) error {
	if d.endpoint.local() {
		if err := local.CheckSocket(d.endpoint.localSocket(), "virsh"); err != nil {
			return err
		}
	}
	return d.command(ctx, func(*connection) error { return nil })
}

// Trace finds a domain by its QEMU process. The daemon's PID file and the UUID on the process's command line
// must both match, because a PID file can be stale, and any process can have a UUID on its command line.
func (d *driver) Trace(ctx context.Context, clue drivers.Clue, _ []string) ([]drivers.Ref, error) {
	if clue.PID == 0 || !d.endpoint.local() {
		return nil, nil
	}
	pid := local.ProcessOf(clue.PID)
	name := d.endpoint.domainWithPID(pid)
	if name == "" {
		return nil, nil
	}
	return query(ctx, d, func(c *connection) ([]drivers.Ref, error) {
		dom, err := c.lookup(drivers.Ref{Name: name})
		if err != nil {
			return nil, ignore(err, virt.ErrNoDomain)
		}
		commandLine, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // A process that is gone has none.
		if !bytes.Contains(commandLine, []byte("\x00-uuid\x00"+refOf(dom).NativeID+"\x00")) {
			return nil, nil
		}
		return []drivers.Ref{refOf(dom)}, nil
	})
}

// domainWithPID reads the PID files that the daemon keeps beside its socket.
func (e endpoint) domainWithPID(pid int) (name string) {
	dir := filepath.Join(filepath.Dir(e.localSocket()), "qemu")
	if e.instance == "session" {
		dir = filepath.Join(dir, "run")
	}
	files, _ := os.ReadDir(dir) // There is no such folder if the socket is forwarded from another machine.
	for _, file := range files {
		if name, isPID := strings.CutSuffix(file.Name(), ".pid"); isPID {
			if text, _ := os.ReadFile(filepath.Join(dir, file.Name())); strings.TrimSpace(string(text)) == strconv.Itoa(pid) {
				return name
			}
		}
	}
	return ""
}
