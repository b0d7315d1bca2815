package exhibit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/prometheus/procfs"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/text"
)

// ProcessList is the wording for the process list, in an exhibit and in [drivers.Stakes].
const ProcessList = "the process list"

// Limits on a process list. Without them, a fork bomb or a long argument would make the list huge.
const (
	mostProcesses = 2000
	commandBytes  = 4096
	// environmentBytes is how much of a process's environment is read, to find its values in the arguments.
	environmentBytes = 128 << 10
)

// Table is a process list.
type Table struct {
	// Titles are the headings of the columns before the command.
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
		command := commandOf(pid)
		if len(command) == 0 {
			command = []string{"[" + stat.Comm + "]"}
		}
		executable, err := process.Executable()
		if err != nil || executable == "" { // The executable of another user's process is hidden.
			executable = "?"
		}
		cpu := time.Duration(stat.CPUTime() * float64(time.Second)).Round(10 * time.Millisecond)
		cells := []string{strconv.Itoa(pid), strconv.Itoa(stat.PPID), stat.State, cpu.String(), strconv.Itoa(stat.ResidentMemory() >> 10), text.Fit(executable, 64)}
		table.Rows = append(table.Rows, Row{cells, command})
	}
	return table
}

// commandOf returns a process's command without the values of the process's own variables. The sandbox's
// description does not have those variables if they were given to an exec. commandOf reads far more than is
// shown, so that it recognises a long value as a whole. It drops an argument that is too long even for that.
func commandOf(pid int) []string {
	const limit = 32 * commandBytes
	command := procWords(pid, "cmdline", limit)
	if len(strings.Join(command, " ")) >= limit-1 {
		command[len(command)-1] = LeftOut
	}
	if len(command) < 2 {
		return command
	}
	environment := EnvironmentOf(pid)
	own, room := newRedactor(environment), 2*commandBytes // The limit keeps a table of 2,000 commands small.
	for i, word := range command {
		word = own.known.Replace(word)
		switch {
		case len(word) <= room:
			command[i], room = strings.Clone(word), room-len(word)
		case len(environment) > 0:
			return append(slices.Clone(command[:i]), strings.Clone(word[:room]))
		// Drop the whole word. Cutting it could split a value that only the description has, which would then
		// not be recognised.
		default:
			return append(slices.Clone(command[:i]), LeftOut)
		}
	}
	return command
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
