package load

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandhold/sandhold/internal/base/text"
)

const kustomizeGroup = "kustomize.config.k8s.io/"

var (
	kustomizationNames = []string{"kustomization.yaml", "kustomization.yml"}
	// renamingFields always give a manifest another name or namespace. patchingFields may do so.
	renamingFields = []string{"namespace", "namePrefix", "nameSuffix"}
	patchingFields = []string{"patches", "patchesJson6902", "patchesStrategicMerge", "replacements", "transformers", "components"}
)

// kustomization is a kustomize file. sandhold does not run kustomize. It warns if kustomize would change a
// manifest, because the manifest may then name a different object from the one in the cluster.
type kustomization struct {
	dir string
	// resources are the absolute paths that it lists.
	resources []string
	// changes are its renaming and patching fields.
	changes []field
}

// isKustomization also goes by the file's name, since kustomize needs no apiVersion.
func isKustomization(doc *node) bool {
	if version, ok := doc.get("apiVersion"); ok {
		return strings.HasPrefix(version.Value.Text, kustomizeGroup)
	}
	ours := slices.ContainsFunc(doc.Fields, func(f field) bool { return slices.Contains(fileFields, f.Key) })
	return !ours && slices.Contains(kustomizationNames, filepath.Base(doc.At.File))
}

func (d *decoder) kustomization(doc *node) {
	k := kustomization{dir: filepath.Dir(d.dir.abs(doc.At.File))}
	for _, f := range doc.Fields {
		switch {
		case f.Key == "resources" || f.Key == "bases":
			for _, item := range f.Value.Items {
				k.resources = append(k.resources, workingDir(k.dir).abs(item.Text))
			}
		case slices.Contains(renamingFields, f.Key) && f.Value.Text != "",
			slices.Contains(patchingFields, f.Key) && len(f.Value.Items) > 0:
			k.changes = append(k.changes, f)
		case slices.Contains(fileFields, f.Key):
			d.unreadable(f.At, "%s has no place in a kustomization: move it to a file of its own", f.Key)
		}
	}
	d.kustomizations = append(d.kustomizations, k)
}

// readNeighbours reads the kustomizations that are in the same folder as a manifest but were not named, as
// with "-f base/sandbox.yaml". It does not report errors in them.
func (d *decoder) readNeighbours(ctx context.Context) {
	seen := map[string]bool{}
	for _, k := range d.kustomizations {
		seen[k.dir] = true
	}
	for _, m := range d.manifests {
		dir := filepath.Dir(d.dir.abs(m.at.File))
		if seen[dir] || m.at.File == stdinName {
			continue
		}
		seen[dir] = true
		for _, name := range kustomizationNames {
			path := filepath.Join(dir, name)
			data, err := source{path: path, in: folder(dir)}.read(ctx, nil)
			aside, aliases := newDecoder(d.dir, d.now), budget(maxAliasValues)
			if err == nil && checkText(name, data, &aside.report) {
				parseYAML(ctx, d.dir.show(path), data, &aliases, &aside.report, aside.kustomization)
			}
			d.kustomizations = append(d.kustomizations, aside.kustomizations...)
		}
	}
}

// checkKustomizations warns once for each kustomization that changes a Sandbox.
func (d *decoder) checkKustomizations(defaultNamespace string) {
	for _, k := range d.kustomizations {
		if len(k.changes) == 0 || len(d.warnings) == maxErrors {
			continue
		}
		reach := d.reachOf(k)
		for _, f := range k.changes {
			// If the files declare nothing else, the user must have meant the kustomization's output.
			affects := !d.found || slices.ContainsFunc(d.manifests, func(m manifest) bool {
				same := f.Key == "namespace" && f.Value.Text == cmp.Or(m.namespace.value, defaultNamespace)
				return !same && m.at.File != stdinName && reaches(reach, d.dir.abs(m.at.File))
			})
			if affects {
				d.warnUnapplied(k, f)
				break
			}
		}
	}
}

func (d *decoder) warnUnapplied(k kustomization, f field) {
	build := text.Command("kubectl", "kustomize", d.dir.show(k.dir))
	d.warnf(f.At, "sandhold does not apply this kustomization's %s, so a manifest may stand for another Sandbox than the one "+
		"you deployed, and a hold could stop a namesake: use %s | sandhold plan -f -", f.Key, build)
}

// reachOf returns k's folder and its resources, with those of the kustomizations among them.
func (d *decoder) reachOf(k kustomization) map[string]bool {
	reach := map[string]bool{k.dir: true}
	for queue := slices.Clone(k.resources); len(queue) > 0; queue = queue[1:] {
		if reach[queue[0]] {
			continue
		}
		reach[queue[0]] = true
		for _, base := range d.kustomizations {
			if base.dir == queue[0] {
				queue = append(queue, base.resources...)
			}
		}
	}
	return reach
}

// reaches reports whether the path, or a folder above it, is in reach.
func reaches(reach map[string]bool, path string) bool {
	for !reach[path] && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return reach[path]
}
