# Two replicas of `sandhold watch`, of which the one that holds a Lease acts. Set the
# image, put your files in the ConfigMap, and then:
#
#   sandhold token create proxy --scope lease --namespace agents --tokens tokens.json
#   kubectl create secret generic sandhold-tokens --namespace agents --from-file tokens.json
#   kubectl create secret tls sandhold-tls --namespace agents --cert tls.crt --key tls.key
#   kubectl apply --namespace agents -f rbac.yaml -f watch.yaml
#
# Both replicas serve the API, with the tokens of that Secret: see docs/tokens.md. To serve
# none, leave out the two Secrets, their volumes, the Service, and --listen with the flags after it.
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
apiVersion: v1
kind: Service
metadata:
  name: sandhold
spec:
  selector: {app.kubernetes.io/name: sandhold}
  ports:
    - {name: api, port: 7070, targetPort: api}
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
          args:
            - --file=/etc/sandhold
            - --lease=$(NAMESPACE)/sandhold
            - --metrics=:9090
            - --state=/state/state.db
            - --listen=:7070
            - --tokens=/tokens/tokens.json
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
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
            - {name: api, containerPort: 7070}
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
            # With a subPath, a revocation would never reach the pod.
            - {name: tokens, mountPath: /tokens, readOnly: true}
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: files
          configMap: {name: sandhold}
        - name: tokens
          secret: {secretName: sandhold-tokens, defaultMode: 0440}
        - name: tls
          secret: {secretName: sandhold-tls, defaultMode: 0440}
        # Holds are on the Sandboxes themselves, so a new pod needs no earlier state.
        - name: state
          emptyDir: {}
