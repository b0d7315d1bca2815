package drivers

import "context"

// Announcer is a driver whose engine keeps a list of events for people to read.
type Announcer interface {
	// Announce adds an event to the sandbox's list. sandhold carries on if it fails.
	Announce(ctx context.Context, sb Sandbox, what Announcement) error
}

// Announcement is something that has happened to a hold.
type Announcement struct {
	// Reason is one word, such as "Held". Message is one line.
	Reason, Message string
	// Warning is set for every event that is not good news.
	Warning bool
}
