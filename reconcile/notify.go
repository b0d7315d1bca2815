package reconcile

// Notification is what [Config.Notify] hears.
type Notification struct {
	// Text says it in a sentence.
	Text string `json:"text"`
}
