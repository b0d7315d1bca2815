package process

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"syscall"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/exhibit"
)

// logBytes is how much of the end of a log is read. It is more than a bundle keeps, so that the bundle can
// tell when it has cut a log short.
const logBytes = 16 << 20

var _ drivers.Witness = (*driver)(nil)

func (d *driver) Stakes() drivers.Stakes {
	return drivers.Stakes{Saves: exhibit.ProcessList, Loses: "memory and open connections"}
}

func (d *driver) Perishable(_ context.Context, sb drivers.Sandbox) ([]drivers.Exhibit, error) {
	return []drivers.Exhibit{exhibit.Processes(func(context.Context) (exhibit.Table, error) {
		def, last, err := d.witnessed(sb)
		if err != nil {
			return exhibit.Table{}, err
		}
		c, err := roll{def, last, readTable}.count()
		var pids []int
		for _, id := range slices.Backward(c.members) {
			pids = append(pids, id.PID)
		}
		return processTable(pids), err
	})}, nil
}

func (d *driver) witnessed(sb drivers.Sandbox) (definition, run, error) {
	def, found, err := d.find(sb.Ref)
	if err != nil {
		return def, run{}, err
	} else if !found {
		return def, run{}, errors.New("it no longer exists")
	}
	last, err := d.lastRun(def)
	return def, last, err
}

func (d *driver) Lasting(sb drivers.Sandbox) []drivers.Exhibit {
	log := exhibit.Log
	log.Open = func(context.Context) (io.ReadCloser, error) {
		def, _, err := d.witnessed(sb)
		if err != nil {
			return nil, err
		}
		return openEnd(d.logPath(def))
	}
	return []drivers.Exhibit{
		exhibit.JSON(exhibit.Description, func(context.Context) (map[string]any, error) {
			def, _, err := d.witnessed(sb)
			return map[string]any{"name": def.Name, "command": def.Command, "workdir": def.Workdir, "created": def.Created}, err
		}),
		exhibit.Unavailable(exhibit.Images, "a process has no image"),
		log,
		exhibit.Unavailable(exhibit.Changes, "sandhold keeps no copy of the workdir to compare with"),
	}
}

// openEnd opens the last logBytes of a log, as the log is now. The sandbox can replace its log with a
// symbolic link or a pipe, so openEnd follows no link and does not wait for a pipe.
func openEnd(path string) (io.ReadCloser, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(errors.New("it is not a plain file"), err, file.Close())
	}
	size := min(info.Size(), logBytes)
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, info.Size()-size, size), file}, nil
}
