module: "example.com/fleet"
language: version: "v0.17.0"
