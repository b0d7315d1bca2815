# Each target is a Docker context, so addresses and credentials stay out of this repository.
targets:
  lab: {driver: docker, context: lab}
  prod: {driver: docker, context: prod}
