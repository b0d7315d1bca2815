# An Application whose Sandboxes sandhold may suspend and hold.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: agents
  namespace: argocd
spec:
  project: default
  source: {repoURL: https://git.example/agents.git, path: sandboxes, targetRevision: main}
  destination: {server: https://kubernetes.default.svc, namespace: agents}
  # sandhold writes these fields. A hold changes the expiry too, so that it cannot delete the sandbox.
  # Do not list sandhold's annotations: Argo CD would copy them into what it applies, and then own them.
  ignoreDifferences:
    - group: agents.x-k8s.io
      kind: Sandbox
      jsonPointers: [/spec/operatingMode, /spec/shutdownPolicy, /spec/shutdownTime]
    - group: extensions.agents.x-k8s.io
      kind: SandboxClaim
      jsonPointers: [/spec/lifecycle]
  syncPolicy:
    automated: {selfHeal: true, prune: false}
    # Never add Replace=true, which erases the marker, or Force=true, which can delete the sandbox.
    syncOptions:
      # Without this option, Argo CD ignores the fields when it compares, but still writes them when it syncs.
      - RespectIgnoreDifferences=true
