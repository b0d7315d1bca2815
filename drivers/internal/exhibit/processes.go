package exhibit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/prometheus/procfs"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/text"
)

// ProcessList is how an exhibit and the stakes speak of it.
const ProcessList = "the process list"

// Limits on a process list, which a fork bomb or a long argument would fill.
const (
	mostProcesses = 2000
	commandBytes  = 4096
	// environmentBytes is as much of a process's environment as is searched for in its arguments.
	environmentBytes = 128 << 10
)

// Table is a process list.
type Table struct {
	// Titles are those of the columns before the command.
	Titles []string
	Rows   []Row
	// Environment has the sandbox's variables as NAME=VALUE, so that their values can be left out.
	Environment []string
	// more counts the processes that have no row.
	more int
}

// Row is one process.
type Row struct{ Cells, Command []string }

// Processes returns the exhibit of the table that read returns.
func Processes(read func(context.Context) (Table, error)) drivers.Exhibit {
	return Bytes(drivers.Exhibit{File: "processes.txt", About: ProcessList}, func(ctx context.Context) ([]byte, error) {
		table, err := read(ctx)
		if err == nil && len(table.Rows) == 0 {
			err = errors.New("its processes ended before they could be listed")
		}
		return table.format(), err
	})
}

func (t Table) format() []byte {
	var out bytes.Buffer
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	line := func(cells []string, command string) {
		for _, cell := range cells {
			fmt.Fprint(columns, text.Escape(cell), "\t")
		}
		fmt.Fprintln(columns, text.Fit(text.Escape(command), commandBytes))
	}
	line(t.Titles, "COMMAND")
	redact := newRedactor(t.Environment)
	shown := t.Rows[:min(len(t.Rows), mostProcesses)]
	for _, row := range shown {
		words := make([]string, len(row.Command))
		for i, word := range row.Command {
			words[i] = redact.text(word)
		}
		line(row.Cells, strings.Join(words, " "))
	}
	_ = columns.Flush() // A buffer takes every write.
	if more := t.more + len(t.Rows) - len(shown); more > 0 {
		fmt.Fprintf(&out, "and %d more processes\n", more)
	}
	return out.Bytes()
}

// FromProc reads the processes from Linux's /proc, and passes over those that have ended.
func FromProc(pids []int) Table {
	table := Table{Titles: []string{"PID", "PPID", "STATE", "CPU", "RSS_KIB", "EXECUTABLE"}, more: max(0, len(pids)-mostProcesses)}
	for _, pid := range pids[:len(pids)-table.more] {
		process, err := procfs.NewProc(pid)
		if err != nil {
			continue
		}
		stat, err := process.Stat()
		if err != nil {
			continue
		}
		// Twice what is shown, so that a value which straddles the cut is still recognised.
		command := procWords(pid, "cmdline", 2*commandBytes)
		if len(command) == 0 {
			command = []string{"[" + stat.Comm + "]"}
		}
		executable, err := process.Executable()
		if err != nil || executable == "" { // That of another user's process is hidden.
			executable = "?"
		}
		cpu := time.Duration(stat.CPUTime() * float64(time.Second)).Round(10 * time.Millisecond)
		cells := []string{strconv.Itoa(pid), strconv.Itoa(stat.PPID), stat.State, cpu.String(), strconv.Itoa(stat.ResidentMemory() >> 10), text.Fit(executable, 64)}
		table.Rows = append(table.Rows, Row{cells, command})
	}
	return table
}

// EnvironmentOf returns the variables that a process on Linux began with, if the caller may look.
func EnvironmentOf(pid int) []string { return procWords(pid, "environ", environmentBytes) }

func procWords(pid int, name string, limit int64) []string {
	file, err := os.Open(fmt.Sprintf("/proc/%d/%s", pid, name))
	if err != nil {
		return nil
	}
	defer file.Close()
	words, _ := io.ReadAll(io.LimitReader(file, limit))
	return strings.FieldsFunc(string(words), func(r rune) bool { return r == 0 })
}
