package exhibit

import (
	"strings"
	"testing"
)

func TestWhatIsAssignedToANameIsLeftOut(t *testing.T) {
	redact := newRedactor([]string{"KEY=known-value", "DEBUG=1"})
	for given, want := range map[string]string{
		"A=two words":                    "A=[left out]",
		"--env=A=two words":              "--env=A=[left out]",
		"A=b c=d run":                    "A=[left out]",
		"env A=b http_proxy=c run":       "env A=[left out] http_proxy=[left out] run",
		`export A="b \" c" B='d e'; run`: "export A=[left out] B=[left out]; run",
		"docker run -eA=b --env=C=d x":   "docker run -eA=[left out] --env=C=[left out] x",
		"cd /; A=$(echo b c)d run":       "cd /; A=[left out] run",
		"curl -H known-value 1":          "curl -H $KEY 1",
		"serve --port=80 http://x/?a=b":  "serve --port=80 http://x/?a=b",
	} {
		if got := redact.text(given); got != want {
			t.Errorf("%s became %s, want %s", given, got, want)
		}
	}
}

func TestNoValueOfAVariableIsInADescription(t *testing.T) {
	redacted, err := redactJSON([]byte(`{
		"Id": "kept-id", "Size": 12345678901234567890, "Args": ["A=secret"],
		"Config": {"Env": ["KEPT_NAME=secret", "LONG=secret-and-long"], "CreateCommand": ["secret"], "Labels": {"copy": "secret-and-long"},
			"Healthcheck": {"Test": ["CMD-SHELL", "env A=secret check"]}},
		"metadata": {"managedFields": ["secret"], "annotations": {
			"kubectl.kubernetes.io/last-applied-configuration": "secret",
			"json": "{\"env\":[{\"name\":\"OLD\",\"value\":\"secret\"}]}", "yaml": "env:\n- {name: OLD, value: secret}"}},
		"spec": {"containers": [{"env": [{"name": "A", "value": "secret"}, {"name": "B", "valueFrom": {"key": "kept-reference"}}],
			"livenessProbe": {"exec": {"command": ["env", "A=secret"]}}}]}
	}`))
	if err != nil || strings.Contains(string(redacted), "secret") {
		t.Errorf("got %s, %v", redacted, err)
	}
	for _, kept := range []string{"kept-id", "12345678901234567890", "KEPT_NAME", "kept-reference"} {
		if !strings.Contains(string(redacted), kept) {
			t.Errorf("%s is lost", kept)
		}
	}
}

func TestAProcessTakesOneInertLine(t *testing.T) {
	table := Table{Titles: []string{"PID"}, Rows: []Row{{[]string{"7"}, []string{"sh\n8\tforged", "\x1b[2J"}}}}
	if got, want := string(table.format()), "PID  COMMAND\n7    sh\\n8\\tforged \\x1b[2J\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
