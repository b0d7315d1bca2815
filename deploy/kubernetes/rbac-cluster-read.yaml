# Lets sandhold see the sandboxes of every namespace, and change none. That is enough for
# plan, status and import, as in a pull request's pipeline:
#
#   kubectl apply -f rbac-cluster-read.yaml
#
# Verifying the guard takes a dry run of a write, so this user cannot tell that it is in force.
apiVersion: v1
kind: Namespace
metadata:
  name: sandhold
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sandhold-cluster-reader
rules:
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes]
    verbs: [get, list, watch]
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxclaims]
    verbs: [get, list, watch]
  # A stop is confirmed by the pod's absence. namespaces serves namespaceLabels.
  - apiGroups: [""]
    resources: [pods, namespaces]
    verbs: [get, list, watch]
  # To notice a volume that was lost or replaced.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: reader
  namespace: sandhold
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sandhold-cluster-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sandhold-cluster-reader}
subjects:
  - {kind: ServiceAccount, name: reader, namespace: sandhold}
