package process

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/sandhold/sandhold/drivers/internal/exhibit"
)

// processTable lists the programs' names without their arguments, because macOS returns the arguments
// together with the environment, which may contain secrets.
func processTable(pids []int) exhibit.Table {
	table := exhibit.Table{Titles: []string{"PID", "PPID"}}
	for _, pid := range pids {
		if row, err := unix.SysctlKinfoProc("kern.proc.pid", pid); err == nil {
			table.Rows = append(table.Rows, exhibit.Row{
				Cells: []string{fmt.Sprint(pid), fmt.Sprint(row.Eproc.Ppid)}, Command: []string{unix.ByteSliceToString(row.Proc.P_comm[:])},
			})
		}
	}
	return table
}
