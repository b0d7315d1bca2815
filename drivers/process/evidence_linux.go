package process

import "github.com/sandhold/sandhold/drivers/internal/exhibit"

// processTable takes the oldest process first, whose environment the others inherit.
func processTable(pids []int) exhibit.Table {
	table := exhibit.FromProc(pids)
	if len(pids) > 0 {
		table.Environment = exhibit.EnvironmentOf(pids[0])
	}
	return table
}
