package docker

import (
	"reflect"
	"strings"
	"testing"
)

func TestDockerdsCommandLineIsReadAsDockerdReadsIt(t *testing.T) {
	const usual = "/etc/docker/daemon.json"
	for args, want := range map[string]dockerd{
		"-H fd:// --containerd=/run/containerd/containerd.sock":       {configFile: usual},
		"-Htcp://localhost:2375 -Dszfs --label pidfile --debug":       {configFile: usual},
		"--debug --config-file /a.json -p /a.pid":                     {configFile: "/a.json", pidfile: "/a.pid"},
		"--config-file=/a.json --config-file=b.json -Dp../b.pid":      {configFile: "/srv/b.json", pidfile: "/b.pid"},
		"--tls --authorization-plugin a --authorization-plugin=b:1.0": {configFile: usual, plugins: []string{"a", "b:1.0"}},
		"--max-concurrent-downloads 9 --mtu 1400":                     {configFile: usual, resetFlags: []string{"--max-concurrent-downloads"}},
	} {
		if got, err := parseDockerd(strings.Fields(args), "/srv"); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %#v, %v", args, got, err)
		}
	}
}

func TestAFileThatTwoDaemonsReadGetsNoGuard(t *testing.T) {
	if _, err := (installation{}).attachable([]dockerd{{pid: 7}, {pid: 8}}); err == nil || !strings.Contains(err.Error(), "--config-file") {
		t.Errorf("the error is %v", err)
	}
}
