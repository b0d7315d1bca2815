package fleet

// Every sandbox belongs to a team.
sandboxes: [string]: labels: team!: "ml" | "web"

_officeHours: {timeZone: "Europe/Berlin", running: ["Mon-Fri 08:00-19:00"]}
