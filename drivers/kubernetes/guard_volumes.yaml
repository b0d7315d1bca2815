# The API server evaluates this policy once for each Sandbox in the request's namespace,
# as `params`. So nothing has to be written to a volume when its sandbox is held.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{.Name}}.volumes
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: agents.x-k8s.io/{{.Version}}, kind: Sandbox}
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [persistentvolumeclaims]
        operations: [DELETE]
        scope: Namespaced
      # sandhold may not delete volumes, so it verifies this policy with another request.
      - apiGroups: [agents.x-k8s.io]
        apiVersions: ["*"]
        resources: [sandboxes]
        resourceNames: [{{.Probe}}]
        operations: [CREATE, UPDATE]
        scope: Namespaced
  variables:
    - name: uses
      expression: >-
        params.spec.?volumeClaimTemplates.orValue([]).exists(t, t.?metadata.?name.orValue('') + '-' + params.metadata.name == oldObject.metadata.name) ||
        params.spec.?podTemplate.?spec.?volumes.orValue([]).exists(v, v.?persistentVolumeClaim.?claimName.orValue('') == oldObject.metadata.name)
    - name: text
      expression: "string(params.metadata.annotations['{{.Marker}}'])"
    - name: records
      expression: >-
        variables.text.findAll(r'{{.Record}}')
    - name: held
      expression: >-
        '{{.Marker}}' in params.metadata.?annotations.orValue({}) &&
        (variables.text.contains('"state":"Active"') || size(variables.records) == 0 ||
        variables.text != '{"format":1,"holds":[' + variables.records.join(',') + ']}')
  validations:
    - expression: >-
        object != null || has(params.metadata.deletionTimestamp) || !variables.uses || !variables.held
      reason: Forbidden
      message: "sandhold: this volume belongs to a held sandbox"
      messageExpression: >-
        'sandhold: this volume belongs to the held sandbox ' + request.namespace + '/' + params.metadata.name +
        '; to see the hold: sandhold status kubernetes/' + request.namespace + '/' + params.metadata.name
    - expression: >-
        object == null || !('{{.VolumesProbe}}' in object.metadata.?annotations.orValue({}))
      reason: Forbidden
      message: "sandhold: the volumes of held sandboxes are protected"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{.Name}}.volumes
spec:
  policyName: {{.Name}}.volumes
  validationActions: [Deny]
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  matchResources:
    matchPolicy: Equivalent
    namespaceSelector: {{with .Namespace}}{matchLabels: {kubernetes.io/metadata.name: "{{.}}"}}{{else}}{}{{end}}
    objectSelector: {}
