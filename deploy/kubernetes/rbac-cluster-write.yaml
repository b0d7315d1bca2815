# Lets sandhold manage the sandboxes of every namespace, for apply, watch and hold:
#
#   kubectl apply -f rbac-cluster-write.yaml
#
# With the guard installed, releasing a hold or deleting a held sandbox also takes the role
# sandhold-releaser of rbac.yaml.
apiVersion: v1
kind: Namespace
metadata:
  name: sandhold
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sandhold-cluster-writer
rules:
  # delete serves `sandhold delete`, shutdownPolicy Delete and deleteAfterSuspended.
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxclaims]
    verbs: [get, list, watch, patch, delete]
  # The guard is verified by a dry run of creating a Sandbox with this name.
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes]
    resourceNames: [sandhold-guard-probe]
    verbs: [create]
  # delete shortens a grace period, and stops a pod that the controller will not. It reaches
  # every pod of the cluster. Without it, sandhold reports those two cases as errors.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list]
  # For the evidence of a hold: a pod's logs go when the pod does.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # Holds, releases and violations are shown as Events on the Sandbox.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # For namespaceLabels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: writer
  namespace: sandhold
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sandhold-cluster-writer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sandhold-cluster-writer}
subjects:
  - {kind: ServiceAccount, name: writer, namespace: sandhold}
