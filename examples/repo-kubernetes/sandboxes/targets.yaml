# Every namespace of the current kubeconfig context. Add `context:` to pin a cluster.
targets:
  cluster: {driver: kubernetes, namespace: "*"}
