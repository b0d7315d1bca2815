# Roles that keep reading, holding and deleting apart. The fourth, sandhold-releaser, is in rbac.yaml.
# Nobody is bound to them here:
#
#   kubectl apply -f roles.yaml
#   kubectl create rolebinding on-call --namespace agents --clusterrole sandhold-holder --group on-call
#
# RBAC alone cannot keep a holder from releasing. That takes the guard: see docs/cluster.md.

# For status, holds, plan and import.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sandhold-reader
rules:
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes]
    verbs: [get, list, watch]
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxclaims]
    verbs: [get, list, watch]
  # A stop is confirmed by the pod's absence. namespaces is for namespaceLabels.
  - apiGroups: [""]
    resources: [pods, namespaces]
    verbs: [get, list, watch]
  # To notice a volume that was lost or replaced.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list]
---
# Reading, and also hold, suspend, resume and lease, which are all patches to Kubernetes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sandhold-holder
rules:
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes]
    verbs: [get, list, watch, patch]
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxclaims]
    verbs: [get, list, watch, patch]
  # The guard is verified by a dry run of creating a Sandbox with this name.
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes]
    resourceNames: [sandhold-guard-probe]
    verbs: [create]
  # delete shortens a grace period, and stops a pod that the controller will not.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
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
---
# Reading, and also delete.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sandhold-deleter
rules:
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes]
    verbs: [get, list, watch, delete]
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxclaims]
    verbs: [get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods, namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list]
