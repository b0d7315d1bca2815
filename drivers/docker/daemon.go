package docker

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/tidwall/sjson"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/moby"
)

const pluginsKey = "authorization-plugins"

// daemonConfig is daemon.json as it was when read.
type daemonConfig struct {
	path, text string

	Plugins []plugin `json:"authorization-plugins"`
	Pidfile string   `json:"pidfile"`
}

func readDaemonConfig(path string) (daemonConfig, error) {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return daemonConfig{}, err
	}
	config := daemonConfig{path: path, text: string(content)}
	if strings.TrimSpace(config.text) == "" {
		config.text = "{}\n"
	}
	if err := json.Unmarshal([]byte(config.text), &config); err != nil {
		return daemonConfig{}, fmt.Errorf("%s is not valid, so sandhold does not edit it; correct the file and try again: %w", path, err)
	}
	return config, nil
}

// setPlugin adds the plugin to the file or removes it. The text of all other settings stays as it is.
func setPlugin(path string, p plugin, listed bool) error {
	config, err := readDaemonConfig(path)
	if err != nil || slices.Contains(config.Plugins, p) == listed {
		return err
	}
	plugins := slices.DeleteFunc(config.Plugins, func(other plugin) bool { return other == p })
	if listed {
		plugins = append(plugins, p)
	}
	var text string
	if len(plugins) > 0 {
		text, err = sjson.Set(config.text, pluginsKey, plugins)
	} else {
		text, err = sjson.Delete(config.text, pluginsKey)
	}
	if err != nil {
		return err
	}
	if strings.HasSuffix(config.text, "\n") && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return moby.WriteFile(drivers.GuardFile{Path: path, Content: text})
}
