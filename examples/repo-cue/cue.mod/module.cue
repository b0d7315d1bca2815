module: "example.com/fleet"
language: version: "v0.14.0"
