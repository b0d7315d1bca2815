# Two replicas of `sandhold watch`, of which the one that holds a Lease acts. Set the
# image, put your files in the ConfigMap, and then:
#
#   kubectl apply --namespace agents -f rbac.yaml -f watch.yaml
#
# With the guard installed, a file can release a hold only if the ServiceAccount is also
# bound to sandhold-releaser. Whoever may edit the ConfigMap may then release holds.
apiVersion: v1
kind: ConfigMap
metadata:
  name: sandhold
data:
  sandboxes.yaml: |
    sandboxes:
      research:
        target: kubernetes
        mode: Running
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sandhold-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [sandhold]
    verbs: [get, update]
  # RBAC cannot confine a create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sandhold-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sandhold-lease}
subjects:
  - {kind: ServiceAccount, name: sandhold}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sandhold
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: sandhold}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sandhold}
    spec:
      serviceAccountName: sandhold
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: sandhold}
      containers:
        - name: sandhold
          # No image is published. Any that has the static binary on its PATH will do.
          image: registry.example/sandhold:latest
          command: [sandhold, watch]
          args: [-f, /etc/sandhold, --lease, "$(NAMESPACE)/sandhold", --metrics, ":9090", --state, /state/state.db]
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          ports:
            - {name: metrics, containerPort: 9090}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: files, mountPath: /etc/sandhold, readOnly: true}
            - {name: state, mountPath: /state}
      volumes:
        - name: files
          configMap: {name: sandhold}
        # Holds are on the Sandboxes themselves, so a new pod needs no earlier state.
        - name: state
          emptyDir: {}
