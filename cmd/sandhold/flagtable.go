package main

import "slices"

// This file says what every flag means to every command. checkFlags enforces it, and a test
// fails if a command or a flag is missing.
//
// A flag is a limit or a setting. A limit narrows what a command acts on, shows or allows, so
// dropping one silently would do more than was asked. A command either honours a limit or
// refuses it, and a limit is refused when it is empty, or takes one value and is given two.
// A setting does no harm where it has no effect, and its last value counts.

// names is a list of flags' names, in which operands stands for the command's arguments, and
// program for a command line that it is given to run.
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
	// serversOwn cannot be sent to a server, which was started with its own.
	serversOwn = names{"file", "tag", "state", "drivers", "audit-log", "parallelism", "call-timeout", "stop-timeout", "resume-timeout"}
	// neverTogether is as [flagUse.excludes], for every command that has these flags.
	neverTogether = map[string]names{"all-namespaces": {"namespace"}}
)

// flagUse is what one command does with flags. It refuses any that is not listed here or
// among the shared settings.
type flagUse struct {
	// limits are those that it honours, shared or its own.
	limits names
	// settings are its own, and the shared limits that have nothing to narrow here.
	settings names
	// needs gives, for a flag, the others of which it needs at least one.
	needs map[string]names
	// excludes gives, for a flag, the others that would have no effect beside it.
	excludes map[string]names
	// runsProgram says that the arguments after "--" are a program, and not operands.
	runsProgram bool
}

var (
	// A command that reads and changes nothing cannot do more than was asked.
	inert = flagUse{settings: names{"selector", "drivers"}}
	// A command is given names, or else chooses by flags.
	choosers   = names{"selector", "target", "namespace", "all-namespaces"}
	byNameOnly = map[string]names{operands: choosers}
	// hold and status take -n beside a name, as in pod/NAME -n NAMESPACE.
	besideAlertNames = names{"selector", "target", "all-namespaces", "all", "pid"}
)

// withNamespaces adds -n and -A to the limits of a command that chooses sandboxes.
func withNamespaces(limits ...string) names { return append(limits, "namespace", "all-namespaces") }

// holdUse is that of hold, which takes names, or a selector, or a match on targets.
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

// flagUses is by the command's path after "sandhold".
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
		settings: names{"scope", "tokens"}, // A scope widens: a token has none without it.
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

	// Only programs run these.
	"guard run": {},
	workerName:  {},
}

var completion = flagUse{settings: names{"selector", "drivers", "no-descriptions"}}
