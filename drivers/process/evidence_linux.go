package process

import "github.com/sandhold/sandhold/drivers/internal/exhibit"

// processTable expects the oldest process first. It shows the environment of that process, which the others
// inherit.
func processTable(pids []int) exhibit.Table {
	table := exhibit.FromProc(pids)
	if len(pids) > 0 {
		table.Environment = exhibit.EnvironmentOf(pids[0])
	}
	return table
}
