# On a cluster with agent-sandbox and its extensions:
#
#   kubectl apply -f manifests.yaml
#   sandhold apply
#
# A Sandbox of its own. With no operatingMode, kubectl leaves the mode to sandhold.
apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata:
  name: builder
spec:
  podTemplate:
    spec:
      containers:
        - name: agent
          image: busybox:1.37
          command: [sh, -c, "trap exit TERM; while :; do date >> /work/notes.log; sleep 1; done"]
          volumeMounts:
            - {name: work, mountPath: /work}
  volumeClaimTemplates:
    - metadata: {name: work}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
---
# And one that is claimed from a warm pool.
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata:
  name: agent
spec:
  podTemplate:
    spec:
      containers:
        - name: agent
          image: busybox:1.37
          command: [sh, -c, "trap exit TERM; sleep 86400 & wait"]
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata:
  name: agents
spec:
  replicas: 1
  sandboxTemplateRef: {name: agent}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxClaim
metadata:
  name: research
spec:
  warmPoolRef: {name: agents}
