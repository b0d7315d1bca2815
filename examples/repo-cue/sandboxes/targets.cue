package fleet

// Each target is a Docker context, so addresses and credentials stay out of this repository.
for name in ["lab", "prod"] {
	targets: (name): {driver: "docker", context: name}
}
