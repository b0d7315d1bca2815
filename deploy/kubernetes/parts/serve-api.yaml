# A JSON patch that makes the Deployment of watch.yaml serve the API.
- {op: add, path: /spec/template/spec/containers/0/args/-, value: "--listen=:7070"}
- {op: add, path: /spec/template/spec/containers/0/args/-, value: --tokens=/tokens/tokens.json}
- {op: add, path: /spec/template/spec/containers/0/args/-, value: --tls-cert=/tls/tls.crt}
- {op: add, path: /spec/template/spec/containers/0/args/-, value: --tls-key=/tls/tls.key}
- {op: add, path: /spec/template/spec/containers/0/ports/-, value: {name: api, containerPort: 7070}}

# Do not add a subPath. The kubelet would never update the file, so a revoked token would go on working.
- op: add
  path: /spec/template/spec/containers/0/volumeMounts/-
  value: {name: tokens, mountPath: /tokens, readOnly: true}
- op: add
  path: /spec/template/spec/containers/0/volumeMounts/-
  value: {name: tls, mountPath: /tls, readOnly: true}
- op: add
  path: /spec/template/spec/volumes/-
  value: {name: tokens, secret: {secretName: sandhold-tokens, defaultMode: 288}} # 0440
- op: add
  path: /spec/template/spec/volumes/-
  value: {name: tls, secret: {secretName: sandhold-tls, defaultMode: 288}}
