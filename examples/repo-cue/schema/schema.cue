// The shape of sandhold's files. A file may hold part of a sandbox, so most fields are
// optional here. `sandhold validate` also checks the rules that span fields and files.
package schema

// One file, or one CUE package.
#File: {
	// Engines by name. Each driver's name is a target by default.
	targets?: close({[#Key]: #Target})
	// Sandboxes by key.
	sandboxes?: close({[#Key]: #Sandbox})
	// Fields of your own, such as YAML anchors.
	[=~"^x-"]: _
}

// The name of a target, or the key of a sandbox.
#Key: =~"^[^-/\\x00-\\x20][^/\\x00-\\x1f]*$"

#Text: string & =~"^[^\\x00-\\x1f\\x7f]+$"

#Labels: close({[=~"^[^\\x00-\\x20=,!]+$"]: string})

// One part of an address.
#Name: string & =~"^[^/\\x00-\\x1f\\x7f]+$"

// A Kubernetes namespace, or "*" for all of them.
#Namespace: string & =~"^(\\*|[a-z0-9]([a-z0-9-]*[a-z0-9])?)$"

// A length of time, such as 20s, 1h30m or 7d.
#Duration: string & =~"^[+-]?(0|(([0-9]+\\.?[0-9]*|\\.[0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$"

// Days, a range of times, or both.
#Window: string & =~"^\\s*([A-Za-z][A-Za-z\\s,-]*)?([0-9][0-9]?:[0-5][0-9]\\s*-\\s*[0-9][0-9]?:[0-5][0-9])?\\s*$"

// What a sandbox must have in order to match. Every field that is set must match.
#Selector: {
	// The engine's own labels.
	labels?: #Labels
	// The labels of its Kubernetes SandboxClaim.
	claimLabels?: #Labels
	// The labels of its Kubernetes pod, or of the pod's template.
	podLabels?: #Labels
	// The labels of its Kubernetes namespace.
	namespaceLabels?: #Labels
	// An image reference or ID.
	image?: #Text
}

// How to reach one engine.
#Target: {
	// Optional when the target is named after its driver.
	driver?: "process" | "docker" | "podman" | "kubernetes" | "libvirt"
	// The endpoint, such as unix:///run/docker.sock.
	host?: #Text
	// A Docker or kubeconfig context.
	context?: #Text
	// The Kubernetes namespace of sandboxes that name none, or "*" for all.
	namespace?: #Namespace
}

#Sandbox: {
	// A declared target, or a driver's name.
	target?: #Key
	// Its name on the engine. The default is the key.
	name?: #Name
	// Its Kubernetes namespace. A match may have "*", for all.
	namespace?: #Namespace
	// The Kubernetes SandboxClaim that owns it, in place of name.
	claim?: =~"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$"
	// Whichever sandboxes match at each run, in place of name.
	match?: {
		#Selector

		// Leaves out the sandboxes that match this.
		except?: #Selector
	}
	// Without it, sandhold leaves starting and stopping to others.
	mode?: "Running" | "Suspended"
	// When it runs, in place of mode.
	schedule?: {
		// An IANA name, such as Europe/Berlin.
		timeZone!: #Text
		// Windows such as "Mon-Fri 08:00-19:00".
		running!: [#Window, ...#Window]
		// If false, sandhold suspends the sandbox outside the windows, but never starts it.
		resume?: bool
	}
	// Instead of mode. A lease starts the sandbox, and it is suspended when no lease is left. Such as 15m.
	idleAfter?: #Duration
	// How long it may take to exit before it is killed, such as 20s.
	gracePeriod?: #Duration
	// When it expires, such as 2027-01-31T18:00:00Z.
	shutdownTime?: =~"^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\\.[0-9]+)?)? ?([Zz]|UTC|[+-][0-9]{2}:?[0-9]{2})$"
	// It expires this long after its creation, such as 3d.
	maxAge?: #Duration
	// What becomes of it when it expires.
	shutdownPolicy?: "Retain" | "Delete"
	// It is deleted once it has been stopped for this long, unless it was ever held.
	deleteAfterSuspended?: #Duration
	// Labels for --selector.
	labels?: #Labels
	// Holds by ID. An ID cannot be used again.
	holds?: close({[=~"^[A-Za-z0-9._-]{1,63}$"]: #Hold})
	// Lets an alert from Alertmanager hold it.
	holdOnAlert?: bool
	// The program and its arguments, for the process driver.
	command?: [string, ...string]
	// Where the command runs, relative to this file.
	workdir?: #Text
}

// An order to keep a sandbox stopped.
#Hold: {
	// Why it is held. Required while the hold is Active. The reason is public, so put no secret in it.
	reason?: #Text
	// Who placed it.
	actor?: #Text
	// The hold's stage, Active by default. A hold never moves back to an earlier stage.
	state?: "Active" | "Released" | "Closed"
}
