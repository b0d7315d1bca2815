# Installs sandhold in the namespace sandhold, for the sandboxes of the whole cluster.
# It needs an image and two Secrets first: see docs/cluster.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sandhold

# `make image` builds localhost/sandhold:dev. If you push it to a registry, put that name here.
images:
  - {name: registry.example/sandhold, newName: localhost/sandhold, newTag: dev}

resources:
  - rbac.yaml
  - roles.yaml
  - watch.yaml
  - parts/namespace.yaml
  - parts/services.yaml

patches:
  - path: parts/serve-api.yaml
    target: {kind: Deployment, name: sandhold}

# The name has no hash, so that a change to the files does not replace the pods and their states.
configMapGenerator:
  - name: sandhold
    behavior: replace
    files: [sandboxes.yaml]
    options: {disableNameSuffixHash: true}
