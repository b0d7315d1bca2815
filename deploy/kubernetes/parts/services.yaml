apiVersion: v1
kind: Service
metadata:
  name: sandhold
  labels: {app.kubernetes.io/name: sandhold}
spec:
  selector: {app.kubernetes.io/name: sandhold}
  # History, evidence and the pages of a listing are each replica's own, so a client stays with one.
  sessionAffinity: ClientIP
  ports:
    - {name: api, port: 7070, targetPort: api, appProtocol: https}
---
# Each replica has its own metrics. This Service is headless, so that Prometheus finds both.
apiVersion: v1
kind: Service
metadata:
  name: sandhold-metrics
  labels: {app.kubernetes.io/name: sandhold}
  annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: sandhold}
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sandhold
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: sandhold}
