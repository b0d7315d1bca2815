# sandhold gets a namespace to itself. Whoever may create or patch a Sandbox can give its pod any
# Secret or ServiceAccount of the same namespace, so keep sandboxes out of this one.
apiVersion: v1
kind: Namespace
metadata:
  name: sandhold
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sandhold
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sandhold}
subjects:
  - {kind: ServiceAccount, name: sandhold, namespace: sandhold}
---
# This adds the right to read namespaces, for namespaceLabels.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sandhold-reads-namespaces
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sandhold-reader}
subjects:
  - {kind: ServiceAccount, name: sandhold, namespace: sandhold}
