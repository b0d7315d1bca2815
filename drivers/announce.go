package drivers

import "context"

// Announcer is a driver whose back end keeps a list of events for people to read.
type Announcer interface {
	// Announce adds to the sandbox's list. Nothing depends on its success.
	Announce(ctx context.Context, sb Sandbox, what Announcement) error
}

// Announcement is something that has happened to a hold.
type Announcement struct {
	// Reason is one word, such as "Held". Message is one line.
	Reason, Message string
	// Warning is set for all but good news.
	Warning bool
}
