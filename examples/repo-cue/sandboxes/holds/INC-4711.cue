package holds

// To lift this hold, change its state to Released; deleting the file lifts nothing.
// To let the sandbox run again, change it to Closed.
sandboxes: scraper: holds: "INC-4711": {
	reason: "unexpected outbound traffic"
	state:  "Active"
}
