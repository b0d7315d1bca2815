package fleet

_web: {
	target: "prod"
	mode:   *"Running" | "Suspended"
	labels: team: "web"
}

sandboxes: crawlers: _web & {match: labels: role: "crawler"}

// A crawler too, but its own entry decides its mode.
sandboxes: "crawler-canary": _web & {mode: "Suspended"}

sandboxes: scraper: _web
