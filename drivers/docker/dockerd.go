package docker

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/sandhold/sandhold/drivers/internal/moby"
)

const (
	usualConfigDir = "/etc/docker"
	configName     = "daemon.json"
	usualPidfile   = "/var/run/docker.pid"
)

// dockerd is a running daemon, as its command line describes it. The command line decides
// what a reload does, and unlike the API it can be read while a plugin is down.
type dockerd struct {
	pid        int
	configFile string
	// pidfile is empty unless a flag sets it.
	pidfile string
	// plugins are the authorization plugins that flags name.
	plugins []string
	// resetFlags are the flags whose values a reload replaces with the defaults.
	resetFlags []string
}

func (d dockerd) String() string { return fmt.Sprintf("dockerd (process %d)", d.pid) }

// parseDockerd reads a daemon's arguments. Relative paths in them start at the folder cwd.
func parseDockerd(args []string, cwd string) (dockerd, error) {
	var d dockerd
	flags := pflag.NewFlagSet("dockerd", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.StringVar(&d.configFile, "config-file", filepath.Join(usualConfigDir, configName), "")
	flags.StringVarP(&d.pidfile, "pidfile", "p", "", "")
	flags.StringArrayVar(&d.plugins, "authorization-plugin", nil, "")
	// These short flags take a value. If they were unknown, the p in -Htcp://HOST would count as -p.
	for _, short := range []string{"b", "g", "G", "H", "l", "s"} {
		flags.StringP(short, short, "", "")
	}
	reset := []string{"feature", "max-concurrent-downloads", "max-concurrent-uploads", "max-download-attempts", "network-diagnostic-port"}
	for _, name := range reset {
		flags.String(name, "", "")
	}
	err := flags.Parse(args)
	for _, name := range reset {
		if flags.Changed(name) {
			d.resetFlags = append(d.resetFlags, "--"+name)
		}
	}
	for _, path := range []*string{&d.configFile, &d.pidfile} {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(cwd, *path)
		}
	}
	return d, err
}

// runningDaemons returns the daemons of this machine. It leaves out rootless daemons and those
// inside containers, whose paths mean other files than ours.
func runningDaemons() []dockerd {
	var daemons []dockerd
	entries, _ := os.ReadDir("/proc") // Without /proc, no daemon runs here.
	for _, entry := range entries {
		in := func(name string) string { return filepath.Join("/proc", entry.Name(), name) }
		pid, err := strconv.Atoi(entry.Name())
		if name, _ := os.ReadFile(in("comm")); err != nil || !strings.HasPrefix(string(name), "dockerd") {
			continue
		}
		commandLine, _ := os.ReadFile(in("cmdline")) // It is empty if the process has just ended.
		cwd, _ := os.Readlink(in("cwd"))
		d, err := parseDockerd(strings.Split(string(commandLine), "\x00")[1:], cwd)
		if d.pid = pid; err == nil && d.ownsPidfile() {
			daemons = append(daemons, d)
		}
	}
	return daemons
}

// ownsPidfile reports whether the daemon's pidfile, as we see that file, names this process.
func (d dockerd) ownsPidfile() bool {
	config, _ := readDaemonConfig(d.configFile) // A broken file names no pidfile.
	content, _ := os.ReadFile(cmp.Or(d.pidfile, config.Pidfile, usualPidfile))
	return strings.TrimSpace(string(content)) == strconv.Itoa(d.pid)
}

// reads reports whether the path leads to the daemon's configuration file, which need not exist.
func (d dockerd) reads(path string) bool { return moby.RealPath(d.configFile) == moby.RealPath(path) }

// daemonsReading returns the running daemons that read the configuration file.
func daemonsReading(path string) []dockerd {
	return slices.DeleteFunc(runningDaemons(), func(d dockerd) bool { return !d.reads(path) })
}

// errNoReader explains that no running daemon reads the file, and says which files they do read.
func errNoReader(path string) error {
	var others []string
	for _, d := range runningDaemons() {
		others = append(others, fmt.Sprintf("%s reads %s", d, d.configFile))
	}
	if len(others) == 0 {
		return fmt.Errorf("no running dockerd reads %s: start Docker on this machine, and try again. "+
			"The guard does not support rootless Docker, Docker Desktop, or a dockerd without a pidfile", path)
	}
	return fmt.Errorf("no running dockerd reads %s; %s. Pass the folder of that file to --config-dir. "+
		"If the file is not named %s, pass a folder where %[3]s is a link to it", path, strings.Join(others, ", and "), configName)
}

// reload makes the daemons read their file again, which disturbs no container.
//
// It passes over a daemon that has --authorization-plugin flags. A reload takes the plugins from
// the file alone, so it would switch those off. Such a daemon never uses plugins from the file.
func reload(daemons ...dockerd) error {
	for _, d := range daemons {
		if len(d.plugins) > 0 {
			continue
		}
		if err := syscall.Kill(d.pid, syscall.SIGHUP); err != nil {
			return fmt.Errorf("cannot make %s reload: %w", d, err)
		}
	}
	return nil
}

// describeReload ends the summary of a step that calls [reload].
func describeReload(daemons ...dockerd) (summary string) {
	for _, d := range daemons {
		if len(d.plugins) > 0 {
			continue
		}
		summary = cmp.Or(summary, ", and reload dockerd")
		if len(d.resetFlags) > 0 {
			summary += "; after a reload, dockerd ignores " + strings.Join(d.resetFlags, " and ") + " until you restart it"
		}
	}
	return summary
}
