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
	alerts.expect(exitDone, "hold docker/a --reason r --hold-id A", "held by A")
	alerts.expect(exitDone, "status docker/a", "by alerts")
	alerts.expect(exitRefused, "release docker/a --hold-id A", "the token alerts lacks the scope release")
	m.elsewhere(server).expect(exitError, "status", "set SANDHOLD_TOKEN")

	m.expect(exitDone, "token list", "alerts  hold,read  2027-01-04")
	if listed := m.expect(exitDone, "token list -o json", `"name": "alerts"`); strings.Contains(listed, secret) || strings.Contains(listed, "sha256") {
		t.Errorf("the list shows too much: %s", listed)
	}
	m.expect(exitDone, "token revoke alerts", "Revoked alerts.")
	alerts.expect(exitError, "status", "revoked")
}

func TestATokenIsConfinedAndListedWithItsLimits(t *testing.T) {
	m := newMachine(t, "a", "b")
	secret := m.expect(exitDone, "token create team --scope read,hold --target docker --match name=a --expires 3650d", "")
	m.expect(exitDone, "token list", "Z  --target docker --match name=a")
	m.expect(exitDone, "token create ns --scope lease --namespace b -n a -n b", "")
	m.expect(exitDone, "token list", "--namespace a,b")
	m.expect(exitDone, "token list -o json", `"expiresAt": "2037-01-01T`)

	team := m.elsewhere("SANDHOLD_SERVER="+m.serve("--listen 127.0.0.1:0"), "SANDHOLD_TOKEN="+secret)
	team.expect(exitDone, "hold docker/a --reason r -o json", `"actor": "team"`)
	team.expect(exitError, "hold docker/b --reason r", "docker/b does not exist")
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
		"token create ana --scope hold":                        "already has a token named ana",
		"token create bo":                                      "needs --scope",
		"token create bo --scope=":                             "needs one or more of the scopes",
		"token create bo --scope admin":                        `"admin" is not one of the scopes [read operate hold release delete lease evidence]`,
		"token create b/o --scope read":                        "must be 1 to 63",
		"token create bo --scope read --expires 0":             "--expires must be more than zero",
		"token create bo --scope read --expires -1h":           "--expires must be more than zero",
		"token create bo --scope read --expires soon":          "is not a duration",
		"token create bo --scope read --target=":               "--target is empty",
		"token create bo --scope read --target a/b":            "is not the name of a target",
		"token create bo --scope read --target a --target b":   "--target takes one value",
		"token create bo --scope read --namespace=":            "--namespace is empty",
		"token create bo --scope read --namespace a,":          "name each namespace",
		"token create bo --scope read --namespace *":           "name each namespace",
		"token create bo --scope read --namespace Typo":        "is not a namespace",
		"token create bo --scope read --match team":            "key=value",
		"token create bo --scope read --match =ml":             "is not a label",
		"token create bo --scope read --match a=\x1b":          "is not a label",
		"token create bo --scope read --match a=1 --match a=2": "--match takes one value for a key",
		"token revoke anna":                                    "has no token of that name",
		"token rovoke ana":                                     "unknown command",
		"token create bo --scope read x":                       "the arguments do not fit",
	} {
		m.expect(exitError, line, words)
	}
}
