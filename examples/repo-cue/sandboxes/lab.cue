package fleet

sandboxes: research: {
	target:      "lab"
	name:        "research-agent"
	mode:        "Running"
	gracePeriod: "20s"
	labels: team: "ml"
}

// Whichever containers have this label, in office hours only.
sandboxes: notebooks: {
	target: "lab"
	match: labels: role: "notebook"
	schedule: _officeHours
	labels: team: "ml"
}

// From this time on it is stopped, with its files kept, whatever its mode says.
sandboxes: trial: {
	target:       "lab"
	name:         "trial-agent"
	mode:         "Running"
	shutdownTime: "2026-09-30T17:00:00Z"
	labels: team: "web"
}
