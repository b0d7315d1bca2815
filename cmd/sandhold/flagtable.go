package main

import "slices"

// This file says what every flag means to every command. checkFlags enforces it, and a test
// fails if a command or a flag is missing.
//
// A flag is either a limit or a setting. A limit narrows what a command acts on, shows or allows. A command
// that ignored a limit would do more than the user asked for, so each command must honour a limit or refuse
// it. A limit is also refused if it is empty, or if it takes one value and is given two. A setting may be
// ignored without harm, and its last value counts.

// names is a list of flag names. Two special names may appear in it: operands stands for the command's
// arguments, and program for a command line that the command is given to run.
type names = []string

const (
	operands = "NAME"
	program  = "COMMAND"
)

var (
	// sharedSettings are the flags that every command inherits, apart from the limits among them.
	sharedSettings = names{
		"file", "tag", "state", "output", "actor", "audit-log", "parallelism",
		"timeout", "call-timeout", "stop-timeout", "resume-timeout", "no-color", "server-ca", "help",
	}
	// serversOwn are refused together with --server, because a server uses the values that it was started
	// with.
	serversOwn = names{"file", "tag", "state", "drivers", "audit-log", "parallelism", "call-timeout", "stop-timeout", "resume-timeout"}
	// neverTogether works like [flagUse.excludes], but applies to every command that has these flags.
	neverTogether = map[string]names{"all-namespaces": {"namespace"}}
)

// flagUse says which flags one command accepts. The command refuses any flag that is neither listed here nor a
// shared setting.
type flagUse struct {
	// limits are the limits that the command honours, whether they are shared or its own.
	limits names
	// settings are the command's own settings, and the shared limits that it may ignore because they have
	// nothing to narrow.
	settings names
	// needs maps a flag to other flags, at least one of which must be given with it.
	needs map[string]names
	// excludes maps a flag to other flags that are refused with it, because they would have no effect.
	excludes map[string]names
	// runsProgram says that the arguments after "--" are a program, and not operands.
	runsProgram bool
}

var (
	// A command that neither reads nor changes anything may ignore every limit.
	inert = flagUse{settings: names{"selector", "drivers"}}
	// A command takes either names or flags that choose sandboxes, but not both.
	choosers   = names{"selector", "target", "namespace", "all-namespaces"}
	byNameOnly = map[string]names{operands: choosers}
	// hold and status take -n beside a name, as in pod/NAME -n NAMESPACE.
	besideAlertNames = names{"selector", "target", "all-namespaces", "all", "pid"}
)

// withNamespaces adds -n and -A to the limits of a command that chooses sandboxes.
func withNamespaces(limits ...string) names { return append(limits, "namespace", "all-namespaces") }

// holdUse describes the flags of hold. A hold takes names, or a selector, or a match on targets.
func holdUse() flagUse {
	use := flagUse{
		limits:   slices.Concat(withNamespaces("selector", "drivers", "server", "target", "dry-run", "pid"), matchFlags, exceptFlags),
		settings: names{"reason", "hold-id", "grace", "freeze", "all", "no-evidence"},
		needs:    map[string]names{"all": {"target"}},
		excludes: map[string]names{
			operands: slices.Concat(besideAlertNames, matchFlags, exceptFlags), "selector": slices.Concat(matchFlags, exceptFlags),
			"all": slices.Concat(names{"selector", "pid"}, matchFlags), "pid": slices.Concat(names{"selector"}, matchFlags),
			"freeze": {"grace"},
		},
	}
	for _, flag := range matchFlags {
		use.needs[flag] = names{"target"}
	}
	for _, flag := range exceptFlags {
		use.needs[flag] = matchFlags
	}
	return use
}

// flagUses has an entry for each command. The key is the command's path after "sandhold".
var flagUses = map[string]flagUse{
	// validate checks all files whatever is selected, since any error stops every command.
	"validate": {limits: names{"drivers"}, settings: names{"selector"}},
	"plan": {
		limits:   withNamespaces("selector", "drivers", "holds-dir", "max-changes", "at"),
		settings: names{"out", "detailed-exitcode"},
		excludes: map[string]names{"at": {"out"}},
	},
	"apply": {
		limits:   withNamespaces("selector", "drivers", "holds-dir", "max-changes"),
		settings: names{"auto-approve"},
		excludes: map[string]names{
			operands: {"file", "tag", "selector", "holds-dir", "namespace", "all-namespaces"}, // A saved plan reads no files.
		},
	},
	"watch": {
		limits:   withNamespaces("selector", "drivers", "holds-only", "target", "holds-dir", "lease", "tokens", "alert-limit"),
		settings: names{"resync", "keep-history", "metrics", "listen", "tls-cert", "tls-key"},
		needs:    map[string]names{"tokens": {"listen"}, "alert-limit": {"listen"}, "tls-cert": {"listen"}, "tls-key": {"listen"}},
		excludes: map[string]names{"holds-only": {"selector"}},
	},

	"status": {
		limits:   withNamespaces("selector", "drivers", "server", "target", "held", "pid"),
		settings: names{"check", "all"},
		excludes: map[string]names{operands: besideAlertNames, "all": {"selector", "held", "pid"}, "pid": {"selector"}},
	},
	"hold":  holdUse(),
	"holds": {limits: withNamespaces("drivers", "server", "target")},
	"release": {
		limits:   withNamespaces("selector", "drivers", "server", "target", "hold-id"),
		settings: names{"all", "reason"},
		excludes: byNameOnly,
	},
	"close": {
		limits:   withNamespaces("selector", "drivers", "server", "target", "hold-id"),
		settings: names{"all"},
		excludes: byNameOnly,
	},
	"history": {
		limits: names{"selector", "server", "target", "since", "until", "hold-id", "prune-before", "drivers"},
		excludes: map[string]names{
			operands: {"selector", "target"}, "prune-before": {operands, "selector", "drivers", "target", "since", "until", "hold-id"},
		},
	},
	"evidence": {limits: withNamespaces("drivers", "server"), settings: names{"out"}},

	"suspend": {limits: withNamespaces("selector", "drivers", "server"), excludes: byNameOnly},
	"resume": {
		limits:   withNamespaces("selector", "drivers", "server", "target", "hold-id"),
		needs:    map[string]names{"target": {"hold-id"}},
		excludes: byNameOnly,
	},
	"delete": {limits: names{"drivers", "server"}, settings: names{"auto-approve"}},
	"lease": {
		limits:      withNamespaces("selector", "drivers", "server", "for", "until"),
		settings:    names{"reason", "end"},
		excludes:    map[string]names{operands: choosers, "for": {"until"}, "end": {"for", "until", "reason"}, program: {"until", "end"}},
		runsProgram: true,
	},

	"import":          {limits: withNamespaces("drivers"), settings: names{"format", "with-mode", "out"}},
	"forget":          {limits: names{"endpoint"}},
	"guard install":   {limits: names{"drivers"}, settings: names{"config-dir", "executable", "protect-storage", "auto-approve"}},
	"guard uninstall": {limits: names{"drivers"}, settings: names{"config-dir", "auto-approve"}},
	"guard print":     {limits: names{"drivers"}, settings: names{"config-dir", "executable", "protect-storage"}},
	"guard status":    {limits: names{"drivers"}},

	"token create": {
		limits:   names{"target", "namespace", "match", "expires"},
		settings: names{"scope", "tokens"}, // --scope is no limit: it adds rights, and a token has none without it.
	},
	"token list":   {settings: names{"tokens"}},
	"token revoke": {settings: names{"tokens"}},

	"":                      {settings: names{"selector", "drivers", "version"}},
	"guard":                 inert,
	"token":                 {settings: names{"selector", "drivers", "tokens"}},
	"schema":                inert,
	"version":               inert,
	"help":                  inert,
	"manpages":              inert,
	"completion":            inert,
	"completion bash":       completion,
	"completion fish":       completion,
	"completion powershell": completion,
	"completion zsh":        completion,

	// These commands are run by other programs, and not by people.
	"guard run": {},
	workerName:  {},
}

var completion = flagUse{settings: names{"selector", "drivers", "no-descriptions"}}
