# All that sandhold needs for the sandboxes of one namespace:
#
#   kubectl apply --namespace agents -f rbac.yaml
#
# roles.yaml has narrower roles, for people and pipelines that need only some of this.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sandhold
rules:
  # Holds and leases are annotations, which patch writes.
  # delete serves only `sandhold delete` and shutdownPolicy Delete.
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
  # A stop is confirmed by the pod's absence. delete serves only to shorten a grace period.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete]
  # To notice a volume that was lost or replaced.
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
# With the guard installed, releasing a hold or deleting a held sandbox takes this role too.
# By itself it allows nothing. Nobody is bound to it here:
#
#   kubectl create rolebinding releasers --namespace agents --clusterrole sandhold-releaser --group security
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sandhold-releaser
rules:
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes]
    verbs: [release-hold]
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxclaims]
    verbs: [release-hold]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sandhold
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sandhold
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sandhold}
subjects:
  - {kind: ServiceAccount, name: sandhold}
