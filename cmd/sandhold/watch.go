package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sandhold/sandhold/internal/base/relay"
	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/internal/front/monitor"
	"github.com/sandhold/sandhold/internal/front/source"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema/load"
)

// logPatience is how long a watcher that is ending waits for stderr to take one line.
const logPatience = time.Second

// watchRun is one run of watch.
type watchRun struct {
	*app
	config      reconcile.WatchConfig
	metricsAddr string
	lease       string
	keepHistory time.Duration
	api         listenFlags
	log         *slog.Logger
	monitor     *monitor.Monitor
	standby     standbyView
	helpers     sync.WaitGroup
}

func (a *app) watchCommand() *cobra.Command {
	w := &watchRun{app: a}
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Keep applying the files, and enforcing holds",
		Long: `Runs until you interrupt it. It applies the files whenever they change, an
engine changes, or a time in them comes. If something else starts a held
sandbox, watch kills it.

While the files have errors, watch starts nothing, and goes on enforcing holds.
You can run other sandhold commands while it runs.`,
		Example: `  sandhold watch
  sandhold watch --holds-only --target docker --metrics 127.0.0.1:9090
  sandhold watch -f /etc/sandhold --lease sandhold/watch`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if slices.Contains(a.files, "-") || w.config.Resync <= 0 {
				return usageError(cmd, "watch reads its files again and again, so it needs them on disk, and a --resync above 0")
			}
			if w.api.alertLimit < 1 {
				return usageError(cmd, "--alert-limit must be 1 or more; to let alerts hold nothing, leave holdOnAlert out of the files")
			}
			return w.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&w.config.HoldsOnly, "holds-only", false, "enforce Active holds and nothing else; needs no files")
	a.targetFlag(cmd, &w.config.Targets, "watch this target, in place of those of the files")
	holdsDirFlag(flags, &w.config.HoldsDir)
	flags.DurationVar(&w.config.Resync, "resync", time.Minute, "the longest time between two full passes")
	flags.StringVar(&w.metricsAddr, "metrics", "", "serve /metrics, /healthz and /readyz at this `address`, such as :9090")
	flags.StringVar(&w.lease, "lease", "", "apply the files only while holding this Kubernetes Lease, as `NAMESPACE/NAME`; holds are always enforced")
	flags.Func("keep-history", "prune transitions that are older than this `duration`, such as 90d; holds are never pruned (default keep all)",
		func(value string) (err error) {
			w.keepHistory, err = parseRetention(value)
			return err
		})
	w.api.add(flags)
	return cmd
}

func (w *watchRun) run(ctx context.Context) error {
	files := &source.Files{Read: w.requireFiles, Roots: func() []string { return load.Roots(w.loadOptions()) }}
	w.config.Load, w.config.Labels, w.config.Namespace = files.Load, w.selector.chooses, w.namespace.value()
	if w.config.HoldsOnly {
		files.Read = w.optionalFiles
	} else if !load.Exist(w.loadOptions()) {
		return load.ErrNoFiles // Broken files may be mended, but this is the wrong folder.
	}
	ctx, cancel := context.WithCancel(ctx)
	defer w.helpers.Wait()
	defer cancel()
	flushLog := w.startMonitor(ctx)
	defer flushLog()

	space, err := w.openWorkspace(ctx, reconcile.Config{Audit: w.monitor.Event})
	if err != nil {
		return err
	}
	defer space.close()
	defer func() { w.logProblem(space.audit.close()) }()
	defer func() { w.monitor.Unsent(space.notifier.close()) }()
	// Requests that are winding down still need the state.
	defer w.helpers.Wait()
	defer cancel()
	w.config.Reload, err = files.Watch(ctx)
	if err != nil {
		return err
	}
	// The API comes first, so that it listens by the time that /healthz answers.
	if err := w.listen(ctx, space, files); err != nil {
		return err
	}
	if w.metricsAddr != "" {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", w.metricsAddr)
		if err != nil {
			return err
		}
		w.serve(ctx, "metrics", listener, &http.Server{Handler: w.monitor.Handler(), ReadHeaderTimeout: 10 * time.Second})
	}
	w.keepUp(ctx, space)

	w.config.Surveyed, w.config.Acted = w.monitor.Surveyed, w.monitor.Acted
	if w.lease == "" {
		w.watch(ctx, space, w.config)
	} else {
		err = w.watchInTurn(ctx, space)
	}
	if err == nil {
		w.conclude(reconcile.Failed(nil), view{})
	}
	return err
}

func (w *watchRun) watch(ctx context.Context, space *workspace, config reconcile.WatchConfig) {
	w.log.Info("started", "version", buildVersion(), "holdsOnly", config.HoldsOnly)
	space.Watch(ctx, config)
}

// startMonitor logs to stderr or, on a terminal, below a live table. Logging never waits for
// stderr, so flushLog must be called at the end.
func (w *watchRun) startMonitor(ctx context.Context) (flushLog func()) {
	var screen *monitor.Screen
	lines := relay.New(func(line []byte) { _, _ = w.stderr.Write(line) }, w.sayDropped)
	flushLog = func() { lines.Flush(logPatience) }
	logTo := io.Writer(escapedLines{send: lines.Send, json: w.format == asJSON})
	if w.format == asText && w.fancy(w.stdout) && w.fancy(w.stderr) {
		screen = &monitor.Screen{}
		logTo = screen
	}
	w.log = w.logger(logTo)
	w.monitor = monitor.New(w.log)
	if screen == nil {
		return flushLog
	}
	w.helpers.Go(func() {
		screen.Show(ctx, w.monitor, w.printer(w.stdout), func() int {
			_, height, _ := term.GetSize(int(w.stdout.(*os.File).Fd()))
			return height
		})
	})
	return flushLog
}

func (w *watchRun) logger(out io.Writer) *slog.Logger {
	if w.format == asJSON {
		return slog.New(slog.NewJSONHandler(out, nil))
	}
	return slog.New(slog.NewTextHandler(out, nil))
}

// sayDropped stands in the log where lines are missing.
func (w *watchRun) sayDropped(count int) {
	w.logger(w.stderr).Warn("log lines were dropped because stderr was not being read", "lines", count)
}

// escapedLines makes log lines as inert as all other output.
type escapedLines struct {
	send func(line []byte)
	json bool
}

func (e escapedLines) Write(line []byte) (int, error) {
	escaped := text.JSON(line)
	if !e.json {
		escaped = []byte(text.Escape(string(line[:len(line)-1])) + "\n")
	}
	e.send(slices.Clone(escaped)) // The logger reuses its buffer.
	return len(line), nil
}

func (w *watchRun) serve(ctx context.Context, what string, listener net.Listener, server *http.Server) {
	w.log.Info("serving "+what, "address", listener.Addr().String())
	server.ErrorLog = slog.NewLogLogger(w.log.Handler(), slog.LevelWarn)
	context.AfterFunc(ctx, func() { _ = server.Close() })
	w.helpers.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			w.log.Error("problem", "error", err)
		}
	})
}
