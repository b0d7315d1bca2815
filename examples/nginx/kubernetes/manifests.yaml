apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata:
  name: app
  labels: {published: "true"} # The proxy's token is confined to this label.
spec:
  podTemplate:
    metadata:
      labels: {app: app}
    spec:
      containers:
        - name: app
          image: busybox:1.37
          # A stand-in for your app: it is slow to start, and shows each request that it gets.
          command:
            - sh
            - -c
            - |
              mkdir -p /www/cgi-bin
              cat >/www/cgi-bin/index.cgi <<'END'
              #!/bin/sh
              printf 'Content-Type: text/plain\r\n\r\n'
              env | grep -E '^(REQUEST|HTTP)_'
              head -c "${CONTENT_LENGTH:-0}"
              END
              chmod +x /www/cgi-bin/index.cgi
              trap exit TERM
              sleep 1
              httpd -f -p 8080 -h /www &
              wait
          # A wake waits for this. Without it, the first request would arrive before the app listens.
          readinessProbe:
            httpGet: {path: /, port: 8080}
            periodSeconds: 1
---
# A pod has a new address after each wake, and this one stays.
apiVersion: v1
kind: Service
metadata:
  name: app-http
spec:
  selector: {app: app}
  ports: [{port: 8080}]
  # The route is then made while the app starts. Made once it is Ready, it would race the first request.
  publishNotReadyAddresses: true
