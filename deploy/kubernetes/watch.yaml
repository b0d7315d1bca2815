# Two replicas of `sandhold watch` for one namespace, with no API. Both enforce holds, and the
# one that holds a Lease also applies the files. Set the image, put your files in the ConfigMap, and run:
#
#   kubectl apply --namespace agents -f rbac.yaml -f watch.yaml
#
# kustomization.yaml builds on this file, and adds the API: see docs/cluster.md.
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
          # No image is published. `make image` builds one.
          image: registry.example/sandhold:latest
          command: [sandhold, watch]
          args:
            - --file=/etc/sandhold
            - --lease=$(NAMESPACE)/sandhold
            - --metrics=:9090
            - --state=/state/state.db
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            # kubectl create secret generic sandhold-notify --from-file url
            - name: SANDHOLD_NOTIFY_URL
              valueFrom:
                secretKeyRef: {name: sandhold-notify, key: url, optional: true}
          ports:
            - {name: metrics, containerPort: 9090}
          # A new pod is not ready until /readyz passes, so a broken rollout stops.
          # It enforces what holds it can meanwhile, and is restarted only after a day.
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            initialDelaySeconds: 4
            periodSeconds: 2
            failureThreshold: 43200
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          # Not /readyz, which fails on both replicas when any one target is down. The API
          # must still take holds then. Alert on sandhold_target_up instead.
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 512Mi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: files, mountPath: /etc/sandhold, readOnly: true}
            - {name: state, mountPath: /state}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: files
          configMap: {name: sandhold}
        - name: tmp
          emptyDir: {}
        # A new pod reads the holds from the Sandboxes. The old pod's history and evidence are lost.
        - name: state
          emptyDir: {}
