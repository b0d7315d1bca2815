package report

import "github.com/sandhold/sandhold/schema"

// Evidence is what was saved of one sandbox: by a hold, before its stop, or in a bundle.
type Evidence struct {
	Name    string         `json:"name"`
	Address schema.Address `json:"address"`
	// Planned is set in a plan or a dry run. Saved is then what would be saved.
	Planned bool `json:"planned,omitempty"`
	// Earlier is set if the hold has a capture from an earlier stop, which is kept.
	Earlier bool `json:"earlier,omitempty"`
	// Folder is where a hold's capture is, on the machine that has the state.
	Folder string `json:"folder,omitempty"`
	// Saved names each thing, such as "the process list".
	Saved []string `json:"saved,omitempty"`
	// Missed says what is missing or cut short, and why.
	Missed []string `json:"missed,omitempty"`
	// Lost is what cannot be kept on this engine.
	Lost string `json:"lost,omitempty"`
}
