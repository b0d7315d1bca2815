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
        operations: [CREATE, UPDATE, DELETE]
        scope: Namespaced
  # The policy ignores an object that has no marker, either before or after the request.
  matchConditions:
    - name: marked
      expression: >-
        [oldObject, object].exists(o, o != null && has(o.metadata.annotations) && '{{.Marker}}' in o.metadata.annotations)
  variables:
    # The next six variables are pairs: [0] is the object before the request, and [1] after it.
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
    # sandhold delete sets this annotation first. The garbage collector may then finish its work.
    - name: announced
      expression: >-
        [oldObject, object].map(o, o != null && has(o.metadata.uid) && o.metadata.?annotations[?'{{.Delete}}'].orValue('') == o.metadata.uid)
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
    - name: releaser
      expression: >-
        authorizer.group(request.resource.group).resource(request.resource.resource).namespace(request.namespace)
        .name(variables.subject.name).check('release-hold').allowed()
    - name: name
      expression: >-
        request.namespace + '/' + (request.resource.resource == 'sandboxclaims' ? 'claim:' + variables.subject.name
        : variables.subject.?ownerReferences.orValue([]).filter(o, o.kind == 'SandboxClaim').map(o, 'claim:' + o.name)[?0].orValue(variables.subject.name))
    - name: active
      expression: >-
        variables.records[variables.held[0] ? 0 : 1].filter(r, r.contains('"state":"Active"'))
    # Programs read a refusal too. CI runners take ##[ for a command, and Flux with `force` deletes
    # an object whose update is refused with the word "immutable".
    - name: reason
      expression: >-
        variables.active[0].find(r',"reason":"([^"\\]|\\.)*').split(',"reason":"')[?1].orValue('')
        .replace(r'\u003c', '<').replace(r'\u003e', '>').replace(r'\u0026', '&')
        .replace('##[', r'##\x5b').replace('##vso[', r'##vso\x5b').replace('immutable', 'Immutable')
        .findAll(r'\PC+').join('?')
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
        variables.refusal + (variables.subject.name == '{{.Probe}}' ? '{{.Abilities}}' : '')
    - expression: >-
        object == null || variables.text[0] == variables.text[1] && variables.held[0] == variables.held[1] ||
        variables.releaser || variables.grows
      reason: Forbidden
      message: "sandhold: lifting or altering a hold takes the verb release-hold"
      messageExpression: >-
        'sandhold: lifting or altering a hold on ' + variables.name + ' takes the verb release-hold, as in the ClusterRole sandhold-releaser'
    # A release rewrites the marker, and never removes it. A replace does, and Argo CD sends one
    # with an administrator's rights. Only a marker that cannot be read may be removed.
    - expression: >-
        object == null || !variables.held[0] || !variables.readable[0] || '{{.Marker}}' in object.metadata.?annotations.orValue({})
      reason: Forbidden
      message: "sandhold: this request would erase the marker of a held sandbox"
      messageExpression: >-
        variables.refusal + '; this request would erase its annotation {{.Marker}}'
    # Deleting a held sandbox takes the same right as releasing it, and so does announcing the delete.
    # A namespace that is being deleted takes its volumes along, so its Sandboxes may go too.
    - expression: >-
        !variables.held[0] || variables.announced[0] || has(oldObject.metadata.deletionTimestamp) ||
        (object == null ? has(namespaceObject.metadata.deletionTimestamp) : !variables.announced[1]) || variables.releaser
      reason: Forbidden
      message: "sandhold: deleting a held sandbox takes the verb release-hold"
      messageExpression: >-
        'sandhold: deleting the held sandbox ' + variables.name + ' takes the verb release-hold, as in the ClusterRole sandhold-releaser'
{{- if .ProtectStorage}}
    # With --protect-storage, even a releaser has to announce the delete.
    - expression: >-
        object != null || !variables.held[0] || variables.announced[0] || has(oldObject.metadata.deletionTimestamp)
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
