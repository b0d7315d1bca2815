apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{.Name}}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [agents.x-k8s.io, extensions.agents.x-k8s.io]
        apiVersions: ["*"]
        resources: [sandboxes, sandboxclaims]
        operations: [CREATE, UPDATE{{if .ProtectStorage}}, DELETE{{end}}]
        scope: Namespaced
  # The policy has nothing to say of an object that neither has nor gets a marker.
  matchConditions:
    - name: marked
      expression: >-
        [oldObject, object].exists(o, o != null && has(o.metadata.annotations) && '{{.Marker}}' in o.metadata.annotations)
  variables:
    # The next four are pairs: the object before the request, and after it.
    - name: text
      expression: >-
        [oldObject, object].map(o, o != null && has(o.metadata.annotations) && '{{.Marker}}' in o.metadata.annotations
        ? string(o.metadata.annotations['{{.Marker}}']) : 'none')
    # CEL cannot parse JSON, but sandhold spells a record in one way only.
    - name: records
      expression: >-
        [variables.text[0].findAll(r'{{.Record}}'), variables.text[1].findAll(r'{{.Record}}')]
    - name: readable
      expression: >-
        [0, 1].map(i, size(variables.records[i]) > 0 &&
        variables.text[i] == '{"format":1,"holds":[' + variables.records[i].join(',') + ']}')
    - name: held
      expression: >-
        [0, 1].map(i, variables.readable[i] ? variables.text[i].contains('"state":"Active"')
        : [oldObject, object][i] != null && '{{.Marker}}' in [oldObject, object][i].metadata.?annotations.orValue({}))
    - name: suspended
      expression: >-
        [oldObject, object].map(o, o != null &&
        (has(o.spec.operatingMode) ? o.spec.operatingMode == 'Suspended' : has(o.spec.replicas) && o.spec.replicas == 0))
    # What anyone may do to a marker: add an Active hold with a new ID, and close a Released one.
    - name: grows
      expression: >-
        variables.readable[1] && (variables.readable[0] || !variables.held[0]) &&
        variables.records[0].all(r, r in variables.records[1] ||
        r.contains('"state":"Released"') && r.split('"state":')[0] + '"state":"Closed"}' in variables.records[1]) &&
        variables.records[1].all(r, r in variables.records[0] || (r.contains('"state":"Active"')
        ? !variables.text[0].contains(r.split('"state":')[0])
        : r.endsWith('"state":"Closed"}') && variables.text[0].contains(r.split('"state":')[0] + '"state":"Released"')))
    - name: subject
      expression: "oldObject != null ? oldObject.metadata : object.metadata"
    - name: name
      expression: >-
        request.namespace + '/' + (request.resource.resource == 'sandboxclaims' ? 'claim:' + variables.subject.name
        : variables.subject.?ownerReferences.orValue([]).filter(o, o.kind == 'SandboxClaim').map(o, 'claim:' + o.name)[?0].orValue(variables.subject.name))
    - name: active
      expression: >-
        variables.records[variables.held[0] ? 0 : 1].filter(r, r.contains('"state":"Active"'))
    - name: reason
      expression: >-
        variables.active[0].find(r',"reason":"([^"\\]|\\.)*').split(',"reason":"')[?1].orValue('')
        .replace(r'\u003c', '<').replace(r'\u003e', '>').replace(r'\u0026', '&')
        .replace('##[', r'##\x5b').replace('##vso[', r'##vso\x5b').findAll(r'\PC+').join('?')
    - name: refusal
      expression: >-
        'sandhold: ' + variables.name + (variables.readable[variables.held[0] ? 0 : 1]
        ? ' is held by ' + variables.active[0].split('"')[7] + ' "' + variables.reason + '"; to release it: sandhold release kubernetes/'
        + variables.name + ' --hold-id ' + variables.active[0].split('"')[7]
        : ' counts as held: its annotation {{.Marker}} cannot be read')
  validations:
    # A held Sandbox is Suspended, and the write that releases it does not start it.
    - expression: >-
        request.resource.resource != 'sandboxes' || object == null || has(object.metadata.deletionTimestamp) ||
        variables.suspended[1] || !(variables.held[1] || variables.held[0] && variables.suspended[0])
      reason: Forbidden
      message: "sandhold: this Sandbox is held; see its annotation {{.Marker}}"
      messageExpression: >-
        variables.refusal{{if .ProtectStorage}} + (variables.subject.name == '{{.Probe}}' ? '{{.ProtectsStorage}}' : ''){{end}}
    - expression: >-
        object == null || variables.text[0] == variables.text[1] && variables.held[0] == variables.held[1] ||
        authorizer.group(request.resource.group).resource(request.resource.resource).namespace(request.namespace)
        .name(variables.subject.name).check('release-hold').allowed() || variables.grows
      reason: Forbidden
      message: "sandhold: lifting or altering a hold takes the verb release-hold"
      messageExpression: >-
        'sandhold: lifting or altering a hold on ' + variables.name + ' takes the verb release-hold, as in the ClusterRole sandhold-releaser'
{{- if .ProtectStorage}}
    - expression: >-
        object != null || !variables.held[0] || has(oldObject.metadata.deletionTimestamp) ||
        oldObject.metadata.annotations[?'{{.Delete}}'].orValue('') == oldObject.metadata.uid
      reason: Forbidden
      message: "sandhold: a held sandbox is removed only by sandhold delete"
      messageExpression: >-
        variables.refusal + '; to delete it: sandhold delete kubernetes/' + variables.name
{{- end}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{.Name}}
spec:
  policyName: {{.Name}}
  validationActions: [Deny]
  matchResources:
    matchPolicy: Equivalent
    namespaceSelector: {{with .Namespace}}{matchLabels: {kubernetes.io/metadata.name: "{{.}}"}}{{else}}{}{{end}}
    objectSelector: {}
