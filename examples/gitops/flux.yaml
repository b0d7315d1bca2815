# A Kustomization whose Sandboxes sandhold may suspend and hold.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: agents
  namespace: flux-system
spec:
  interval: 10m
  sourceRef: {kind: GitRepository, name: agents}
  path: ./sandboxes
  targetNamespace: agents
  prune: true
  # With force, a change to an immutable field deletes the sandbox and its volumes.
  force: false
  # Flux takes back every field that it applies, so these patches drop the fields that sandhold
  # writes. Declare the mode and the expiry in sandhold's files instead. They also turn pruning off.
  patches:
    - target: {group: agents.x-k8s.io, kind: Sandbox}
      patch: |
        apiVersion: agents.x-k8s.io/v1beta1
        kind: Sandbox
        metadata:
          name: any
          annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}
        spec: {operatingMode: null, shutdownPolicy: null, shutdownTime: null}
    - target: {group: extensions.agents.x-k8s.io, kind: SandboxClaim}
      patch: |
        apiVersion: extensions.agents.x-k8s.io/v1beta1
        kind: SandboxClaim
        metadata:
          name: any
          annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}
        spec: {lifecycle: null}
