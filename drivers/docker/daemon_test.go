package docker

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestUnlistingThePluginRestoresTheFile(t *testing.T) {
	for _, original := range []string{
		"{}\n",
		"{\n    \"mtu\": 1400,\n    \"big\": 12345678901234567890,\n    \"log-opts\": {\"tag\": \"<a&b>\"}\n}\n",
		`{"authorization-plugins": ["opa"], "debug": true}`,
	} {
		path := write(t, filepath.Join(t.TempDir(), "daemon.json"), original)
		for _, listed := range []bool{true, true, false, false} {
			if err := setPlugin(path, usualPlugin, listed); err != nil {
				t.Fatal(err)
			}
			if config, err := readDaemonConfig(path); err != nil || slices.Contains(config.Plugins, usualPlugin) != listed {
				t.Errorf("listed: %t gives %s, %v", listed, config.text, err)
			}
		}
		got, _ := os.ReadFile(path)
		if info, err := os.Stat(path); err != nil || string(got) != original || info.Mode() != 0o600 {
			t.Errorf("%q became %q, %v", original, got, info)
		}
	}
}

func TestABrokenFileIsLeftAlone(t *testing.T) {
	for _, broken := range []string{`{"debug": true,}`, `[]`, `{"authorization-plugins": "opa"}`} {
		path := write(t, filepath.Join(t.TempDir(), "daemon.json"), broken)
		err := setPlugin(path, usualPlugin, true)
		if got, _ := os.ReadFile(path); err == nil || string(got) != broken {
			t.Errorf("%q became %q, with the error %v", broken, got, err)
		}
	}
}
