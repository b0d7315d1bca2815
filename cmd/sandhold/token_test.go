package main

import (
	"strings"
	"testing"
)

func TestATokenIsCreatedListedAndRevokedWithoutARestart(t *testing.T) {
	m := newMachine(t, "a")
	m.expect(exitDone, "token list", "No tokens")
	m.expect(exitDone, "token create first --scope read", "only this once")
	server := "SANDHOLD_SERVER=" + m.serve("--listen 127.0.0.1:0")

	secret := m.expect(exitDone, "token create alerts --scope hold,read --scope hold", "")
	alerts := m.elsewhere(server, "SANDHOLD_TOKEN="+secret)
	alerts.expect(exitDone, "hold docker/a --reason r --hold-id A", "actor: alerts")
	alerts.expect(exitRefused, "release docker/a --hold-id A", "the token alerts lacks the scope release")
	m.elsewhere(server).expect(exitError, "status", "set SANDHOLD_TOKEN")

	m.expect(exitDone, "token list", "alerts   hold,read   2027-01-04")
	if listed := m.expect(exitDone, "token list -o json", `"name": "alerts"`); strings.Contains(listed, secret) || strings.Contains(listed, "sha256") {
		t.Errorf("the list shows too much: %s", listed)
	}
	m.expect(exitDone, "token revoke alerts", "Revoked alerts.")
	alerts.expect(exitError, "status", "revoked")
}

func TestNamingTheTokensMakesASocketRequireOne(t *testing.T) {
	m := newMachine(t)
	tokens := " --tokens " + m.dir + "/other.json"
	secret := m.expect(exitDone, "token create ana --scope read"+tokens, "other.json")
	server := "SANDHOLD_SERVER=unix://" + m.serve("--listen unix://"+m.dir+"/api.sock"+tokens)
	m.elsewhere(server).expect(exitError, "status", "needs a token")
	m.elsewhere(server, "SANDHOLD_TOKEN="+secret).expect(exitDone, "status", "")
}

func TestTokenCommandsRefuseSlips(t *testing.T) {
	m := newMachine(t)
	m.expect(exitDone, "token create ana --scope read -o json", `"secret": "sandhold_`)
	for line, words := range map[string]string{
		"token create ana --scope hold":  "already has a token named ana",
		"token create bo":                `"scope" not set`,
		"token create bo --scope=":       "needs one or more of the scopes",
		"token create bo --scope admin":  `"admin" is not one of the scopes [read operate hold release delete lease]`,
		"token create b/o --scope read":  "must be 1 to 63",
		"token revoke anna":              "has no token of that name",
		"token rovoke ana":               "unknown command",
		"token create bo --scope read x": "usage",
	} {
		m.expect(exitError, line, words)
	}
}
