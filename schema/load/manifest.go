package load

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/sandhold/sandhold/schema"
)

const sandboxGroup = "agents.x-k8s.io"

// modeFields names the field that sets the mode in each version of a Sandbox.
var modeFields = map[string]string{"v1beta1": "operatingMode", "v1alpha1": "replicas"}

// manifest is a Kubernetes Sandbox. Its key can be chosen only after every manifest has been read.
type manifest struct {
	at              schema.Position
	version         string
	name, namespace setting[string]
	spec            []field // only those that are read
}

func isManifest(doc *node) bool {
	_, hasVersion := doc.get("apiVersion")
	_, hasKind := doc.get("kind")
	return hasVersion && hasKind
}

// manifest reads a Sandbox, or a list of manifests. For any other kind it reads only apiVersion and kind.
func (d *decoder) manifest(doc *node) {
	var apiVersion, kind setting[string]
	for _, f := range doc.Fields {
		switch f.Key {
		case "apiVersion":
			set(d, &apiVersion, f, word)
		case "kind":
			set(d, &kind, f, word)
		case "sandboxes", "targets":
			d.unreadable(f.At, `%s has no place in a Kubernetes manifest: put a line of "---" before it, or remove apiVersion and kind`, f.Key)
		}
	}
	group, version, _ := strings.Cut(apiVersion.value, "/")
	items, hasItems := doc.get("items")
	switch {
	case apiVersion.bad || kind.bad:
	case strings.ContainsFunc(apiVersion.value+kind.value, func(r rune) bool { return r > unicode.MaxASCII }):
		// With a look-alike letter, a manifest could seem to be a Sandbox and yet be ignored.
		d.unreadable(kind.at, "no apiVersion or kind has letters beyond ASCII: type %+.80q and %+.80q again", apiVersion.value, kind.value)
	case strings.HasSuffix(kind.value, "List") && hasItems:
		d.manifestList(items)
	case group != sandboxGroup:
		if kind.value == "Sandbox" && (version == "" || closest(group, slices.Values([]string{sandboxGroup})) != "") {
			d.unreadable(apiVersion.at, "unknown apiVersion %.80q: did you mean %s/v1beta1?", apiVersion.value, sandboxGroup)
		}
	case kind.value != "Sandbox":
		if closest(kind.value, slices.Values([]string{"Sandbox"})) != "" {
			d.unreadable(kind.at, `unknown kind %q: did you mean "Sandbox"?`, kind.value)
		}
	case modeFields[version] == "":
		d.unreadable(apiVersion.at, "version %.80q of Sandbox is not supported: use v1beta1 or v1alpha1", version)
	default:
		d.sandboxManifest(doc, version)
	}
}

func (d *decoder) manifestList(items field) {
	if items.Value.Kind != list && items.Value.Kind != null {
		d.check(items, items.Value.mismatch("a list"))
	}
	for _, item := range items.Value.Items {
		if isManifest(item) {
			d.manifest(item)
		} else {
			d.unreadable(item.At, "an item of a List needs its apiVersion and kind")
		}
	}
}

func (d *decoder) sandboxManifest(doc *node, version string) {
	d.found = true
	m := manifest{at: doc.At, version: version}
	for _, section := range doc.Fields {
		switch section.Key {
		case "metadata":
			for _, f := range d.pick(section, "name", "namespace") {
				if f.Key == "name" {
					set(d, &m.name, f, objectName)
				} else {
					set(d, &m.namespace, f, namespace)
				}
			}
		case "spec":
			m.spec = d.pick(section, "operatingMode", "replicas", "shutdownTime", "shutdownPolicy", "lifecycle")
		case "apiVersion", "kind", "status":
		default:
			d.errorf(section.At, "unknown field %.80q: a Sandbox has metadata and spec", section.Key)
		}
	}
	switch {
	case !m.name.given:
		d.unreadable(doc.At, "the Sandbox has no metadata.name: add one")
	case m.name.bad || m.namespace.bad:
		d.partial = true
	default:
		d.manifests = append(d.manifests, m)
	}
}

// pick returns the wanted fields of a mapping, and leaves the others for Kubernetes to check. A field that
// looks like a misspelling of a wanted one is an error, because a typo would leave a sandbox unmanaged.
func (d *decoder) pick(of field, wanted ...string) (fields []field) {
	if of.Value.Kind != mapping {
		d.check(of, of.Value.mismatch("a mapping"))
	}
	for _, f := range of.Value.Fields {
		if slices.Contains(wanted, f.Key) {
			fields = append(fields, f)
		} else if likely := closest(f.Key, slices.Values(wanted)); likely != "" {
			d.errorf(f.At, "unknown field %q: did you mean %q?", f.Key, likely)
		}
	}
	return fields
}

func (m manifest) qualifiedKey() string {
	return m.name.value + "." + cmp.Or(m.namespace.value, "default")
}

// joinManifests gives each manifest its key. The key is the manifest's name, or NAME.NAMESPACE if that name
// is in several namespaces or another file uses the longer key. The order of the manifests does not matter.
func (d *decoder) joinManifests() {
	namespaces, shared := map[string]string{}, map[string]bool{}
	for _, m := range d.manifests {
		if other, ok := namespaces[m.name.value]; ok && other != m.namespace.value {
			shared[m.name.value] = true
		}
		namespaces[m.name.value] = m.namespace.value
	}
	keys := make([]string, len(d.manifests))
	for i, m := range d.manifests {
		if keys[i] = m.qualifiedKey(); !shared[m.name.value] && d.sandboxes[keys[i]] == nil {
			keys[i] = m.name.value
		}
	}
	for i, m := range d.manifests {
		if s := d.draft(keys[i], m.at); s != nil {
			d.joinManifest(s, m)
		}
	}
}

// qualifiedKey returns NAME.NAMESPACE for some manifest with this name, to suggest in an error. It returns ""
// if there is none.
func (d *decoder) qualifiedKey(name string) string {
	if d.partial || len(d.errs) == maxErrors { // The error would not be shown.
		return ""
	}
	i := slices.IndexFunc(d.manifests, func(m manifest) bool { return m.name.value == name })
	if i < 0 {
		return ""
	}
	return d.manifests[i].qualifiedKey()
}

func (d *decoder) joinManifest(s *sandboxDraft, m manifest) {
	give := func(to *setting[string], key, value string, at schema.Position) {
		set(d, to, field{Key: key, At: at, Value: &node{Kind: scalar, Text: value}}, anyText)
	}
	if !s.target.given {
		s.at = m.at // Point at the manifest, not at a file that only adds a hold.
	}
	give(&s.target, "the manifest's target, kubernetes,", string(schema.Kubernetes), m.at)
	give(&s.name, "name", m.name.value, m.name.at)
	if m.namespace.given {
		give(&s.namespace, "namespace", m.namespace.value, m.namespace.at)
	}
	expires := slices.ContainsFunc(m.spec, func(f field) bool { return f.Key == "shutdownTime" })
	for _, f := range m.spec {
		switch {
		case f.Key == "shutdownTime":
			set(d, &s.shutdownTime, f, d.shutdownTime)
		case f.Key == "shutdownPolicy":
			if expires || s.shutdownTime.given { // Without a shutdownTime in the files, someone else manages the expiry.
				set(d, &s.shutdownPolicy, f, shutdownPolicy)
			}
		case f.Key == "lifecycle":
			d.errorf(f.At, "lifecycle belongs to a SandboxClaim: put shutdownTime and shutdownPolicy directly under spec")
		case f.Key != modeFields[m.version]:
			d.errorf(f.At, "a %s Sandbox has no %s: write %s", m.version, f.Key, modeFields[m.version])
		case f.Key == "replicas":
			set(d, &s.mode, f, replicas)
		default:
			set(d, &s.mode, f, mode)
		}
	}
}

func replicas(n *node) (schema.Mode, error) {
	switch count, _ := anyText(n); count {
	case "0":
		return schema.ModeSuspended, nil
	case "1":
		return schema.ModeRunning, nil
	}
	return "", errors.New("must be 0 or 1")
}
