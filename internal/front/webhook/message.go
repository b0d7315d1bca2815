package webhook

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/reconcile"
)

const (
	// maxListed is how many notifications a message has in full. The rest are only counted.
	maxListed = 100
	// The text has at most maxLines of them, and stays below Discord's 2,000 characters.
	maxLines     = 10
	maxLineBytes = 600
	maxTextRunes = 1800
)

// message is the body of one request.
type message struct {
	Text          string                             `json:"text"`
	Counts        map[reconcile.NotificationKind]int `json:"counts"`
	Notifications []reconcile.Notification           `json:"notifications"`
}

// add lists problems before routine notifications, so that a hold on many sandboxes cannot hide one failed
// stop.
func (m *message) add(n reconcile.Notification) {
	if m.Counts == nil {
		m.Counts = map[reconcile.NotificationKind]int{}
	}
	m.Counts[n.Kind]++
	at := len(m.Notifications)
	if first := slices.IndexFunc(m.Notifications, routine); first >= 0 && !routine(n) && m.count() > maxLines {
		at = first
	}
	m.Notifications = slices.Insert(m.Notifications, at, n)
	m.Notifications = m.Notifications[:min(len(m.Notifications), maxListed)]
}

func routine(n reconcile.Notification) bool {
	return n.Kind == reconcile.NotifyHold || n.Kind == reconcile.NotifyRelease
}

func (m *message) count() (total int) {
	for _, count := range m.Counts {
		total += count
	}
	return total
}

func (m *message) encode() []byte {
	var lines []string
	length := 0
	for _, n := range m.Notifications {
		line := text.Fit(text.Chat(n.Text), maxLineBytes)
		if length += utf8.RuneCountInString(line); length > maxTextRunes || len(lines) == maxLines {
			break
		}
		lines = append(lines, line)
	}
	if rest := m.count() - len(lines); rest > 0 {
		var totals []string
		for _, kind := range slices.Sorted(maps.Keys(m.Counts)) {
			totals = append(totals, fmt.Sprintf("%s %d", kind, m.Counts[kind]))
		}
		lines = append(lines, fmt.Sprintf("And %d more. In all: %s.", rest, strings.Join(totals, ", ")))
	}
	m.Text = strings.Join(lines, "\n")
	body, _ := json.Marshal(m) // Every field has an encoding.
	return body
}
