package fleet

// The output of `sandhold schema`, kept in ../schema. With it, `cue vet ./...` and an
// editor find most mistakes without sandhold.
import "example.com/fleet/schema"

targets: [string]:   schema.#Target
sandboxes: [string]: schema.#Sandbox

// Every sandbox belongs to a team.
sandboxes: [string]: labels: team!: "ml" | "web"

_officeHours: {timeZone: "Europe/Berlin", running: ["Mon-Fri 08:00-19:00"]}
