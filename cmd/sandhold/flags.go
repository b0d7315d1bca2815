package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/sandhold/sandhold/internal/base/duration"
	"github.com/sandhold/sandhold/internal/base/kinds"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// format is the value of --output.
type format string

const (
	asText     format = "text"
	asJSON     format = "json"
	asMarkdown format = "markdown"
)

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(value string) error {
	switch given := format(value); given {
	case asText, asJSON, asMarkdown:
		*f = given
		return nil
	}
	return errors.New("use text, json or markdown")
}

// selector is the value of --selector, in Kubernetes' syntax.
type selector struct {
	text string
	// chooses is nil until the flag is given.
	chooses func(map[string]string) bool
}

func (s *selector) String() string { return s.text }
func (s *selector) Type() string   { return "selector" }

func (s *selector) Set(value string) error {
	if strings.TrimSpace(value) == "" { // An unset shell variable must not choose everything.
		return errors.New("it is empty")
	}
	if s.text != "" {
		value = s.text + "," + value
	}
	parsed, err := labels.Parse(value)
	if err != nil {
		return err
	}
	s.text, s.chooses = value, func(have map[string]string) bool { return parsed.Matches(labels.Set(have)) }
	return nil
}

// withDays wraps the value of a duration flag, so that it accepts the unit d.
type withDays struct{ pflag.Value }

func (w withDays) Set(value string) error {
	parsed, err := duration.Parse(value)
	if err != nil {
		return err
	}
	return w.Value.Set(parsed.String())
}

// allowDays lets every duration flag of the commands take days, which pflag's own do not.
func allowDays(root *cobra.Command) {
	eachFlag(root, func(_ *cobra.Command, flag *pflag.Flag) {
		if flag.Value.Type() == "duration" {
			flag.Value = withDays{flag.Value}
		}
	})
}

// hideEmptyDefaults keeps "(default 0s)" and "(default [])" out of the help. pflag leaves out
// the default of a type that it does not know only if that is spelled "0" or "".
func hideEmptyDefaults(root *cobra.Command) {
	eachFlag(root, func(_ *cobra.Command, flag *pflag.Flag) {
		if kind := flag.Value.Type(); kind == "duration" && flag.DefValue == "0s" || kind == "stringToString" {
			flag.DefValue = "0"
		}
	})
}

// eachFlag visits the flags that a command and those below it define.
func eachFlag(cmd *cobra.Command, visit func(*cobra.Command, *pflag.Flag)) {
	for _, flags := range []*pflag.FlagSet{cmd.PersistentFlags(), cmd.Flags()} {
		flags.VisitAll(func(flag *pflag.Flag) { visit(cmd, flag) })
	}
	for _, sub := range cmd.Commands() {
		eachFlag(sub, visit)
	}
}

// driverList is the value of --drivers. It is empty until the flag is given.
type driverList []schema.Driver

func (l *driverList) Type() string { return "drivers" }

func (l *driverList) String() string {
	var names []string
	for _, driver := range *l {
		names = append(names, string(driver))
	}
	return strings.Join(names, ",")
}

func (l *driverList) Set(value string) error {
	*l = nil
	for name := range strings.SplitSeq(value, ",") {
		kind, ok := kinds.Find(strings.ToLower(strings.TrimSpace(name)))
		if !ok {
			return fmt.Errorf("%q is not one of %s", name, strings.Join(kinds.Names(), ", "))
		}
		*l = append(*l, schema.Driver(kind.Name))
	}
	return nil
}

// direction is the way that a duration counts from now.
type direction int

const (
	ago   direction = -1
	hence direction = 1
)

// momentFlag adds a flag that takes a time, a date in UTC, or a duration from now.
func (a *app) momentFlag(flags *pflag.FlagSet, into *time.Time, name string, way direction, usage string) {
	flags.Func(name, usage, func(value string) error {
		if d, err := duration.Parse(value); err == nil {
			*into = a.now().Add(time.Duration(way) * d)
			return nil
		}
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", time.DateOnly} {
			if t, err := time.Parse(layout, value); err == nil {
				*into = t
				return nil
			}
		}
		return fmt.Errorf("write a time with its zone (%s), a date (UTC) or a duration (90m, 7d)", a.now().UTC().Format(time.RFC3339))
	})
}

// planFlags are shared by plan and apply.
type planFlags struct {
	reconcile.Options
	maxChanges uint
}

func (f *planFlags) add(flags *pflag.FlagSet) {
	holdsDirFlag(flags, &f.HoldsDir)
	flags.UintVar(&f.maxChanges, "max-changes", 0, "if the plan has more changes than this, carry out only the holds")
}

func holdsDirFlag(flags *pflag.FlagSet, into *string) {
	flags.StringVar(into, "holds-dir", "", "accept a release from a file only if the file is in this `folder`")
}

func (f *planFlags) options(a *app, flags *pflag.FlagSet) reconcile.Options {
	f.Labels, f.Namespace = a.selector.chooses, a.namespace.value()
	if flags.Changed("max-changes") {
		f.MaxChanges = new(int(f.maxChanges))
	}
	return f.Options
}
