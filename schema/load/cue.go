package load

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cuelang.org/go/cue/build"
	cueload "cuelang.org/go/cue/load"
	"cuelang.org/go/mod/modconfig"

	"github.com/sandhold/sandhold/schema"
)

// cueJob is all the CUE of one run. Its fields are exported so that it can be sent to the worker.
type cueJob struct {
	Dir     workingDir
	Tags    []string
	Batches []cueBatch

	MaxTime   time.Duration
	MaxMemory int64
}

// cueBatch is what one "cue export" would be given: either the folders of some packages,
// or the named files of one folder.
type cueBatch struct {
	Root  folder   // the module, or else the folder that was named
	Named string   // the folder of the named files
	Files []string // absolute
}

// cueInstance is one package, or one set of files without a package clause.
type cueInstance struct {
	*build.Instance
	root folder
	// first is the file in which to report an error that has no position of its own.
	first string
	// imported is set for a package that another package imports. Such a package may have fields that are not
	// sandhold's.
	imported bool
}

func (j *cueJob) add(src source) {
	dir := filepath.Dir(src.path)
	batch := cueBatch{Root: src.in}
	if module, ok := findModule(dir); ok {
		batch.Root = folder(module)
	}
	if src.named {
		batch.Named = dir
	}
	i := slices.IndexFunc(j.Batches, func(b cueBatch) bool { return b.Root == batch.Root && b.Named == batch.Named })
	if i < 0 {
		i, j.Batches = len(j.Batches), append(j.Batches, batch)
	}
	j.Batches[i].Files = append(j.Batches[i].Files, src.path)
}

// instances loads what is to be evaluated.
func (j *cueJob) instances(r *report) []cueInstance {
	var all []cueInstance
	used := map[string]bool{}
	for _, batch := range j.Batches {
		for _, file := range batch.Files {
			if batch.Named == "" && strings.HasPrefix(filepath.Base(file), "_") {
				r.errorf(schema.Position{File: j.Dir.show(file)}, "CUE passes over a file whose name starts with '_': rename it")
			}
		}
		loaded, tags := batch.load(j.Tags)
		for _, tag := range tags {
			used[tag] = true
		}
		for _, inst := range loaded {
			if inst.Err != nil || len(inst.BuildFiles) > 0 {
				all = append(all, cueInstance{Instance: inst, root: batch.Root, first: batch.firstIn(inst.Dir)})
			}
		}
	}
	for _, tag := range j.Tags {
		if name, _, _ := strings.Cut(tag, "="); !used[tag] {
			r.errorf(schema.Position{}, "no CUE file has a @tag or an @if for %.80q: check its spelling, or drop it", name)
		}
	}
	markImported(all)
	return dropInherited(all)
}

// load returns the batch's instances, and the tags that they use. CUE refuses a tag that the files do not
// use. Another batch may use that tag, so load drops it and tries again.
func (b cueBatch) load(tags []string) ([]*build.Instance, []string) {
	config := &cueload.Config{
		FS:         b.Root,
		ModuleRoot: "/",
		Tags:       tags,
		Registry: &modconfig.LazyRegistry{New: func() (modconfig.CachedRegistry, error) {
			return nil, errors.New("sandhold fetches no CUE modules: copy the package into this one")
		}},
	}
	args := map[string]bool{}
	for _, file := range b.Files {
		if b.Named == "" {
			file, config.Package = filepath.Dir(file), "*"
		}
		rel, _ := below(string(b.Root), file)
		args["./"+rel] = true
	}
	loaded := cueload.Instances(slices.Sorted(maps.Keys(args)), config)
	for i, tag := range tags {
		if slices.ContainsFunc(loaded, func(inst *build.Instance) bool { return refusesTag(inst, tag) }) {
			return b.load(slices.Delete(slices.Clone(tags), i, i+1))
		}
	}
	slices.SortFunc(loaded, func(a, b *build.Instance) int {
		return cmp.Or(cmp.Compare(a.Dir, b.Dir), cmp.Compare(a.PkgName, b.PkgName))
	})
	return loaded, tags
}

func (b cueBatch) firstIn(dir string) string {
	dir = filepath.Join(string(b.Root), dir)
	return b.Files[max(0, slices.IndexFunc(b.Files, func(file string) bool { return filepath.Dir(file) == dir }))]
}

func refusesTag(inst *build.Instance, tag string) bool {
	refusal := fmt.Sprintf("tag %q not used in any file", tag)
	if name, _, ok := strings.Cut(tag, "="); ok {
		refusal = fmt.Sprintf("no tag for %q", name)
	}
	return inst.Err != nil && strings.Contains(inst.Err.Error(), refusal)
}

func markImported(all []cueInstance) {
	type id struct {
		root     folder
		dir, pkg string
	}
	imported := map[id]bool{}
	for _, inst := range all {
		for _, dep := range inst.Dependencies() {
			imported[id{inst.root, dep.Dir, dep.PkgName}] = true
		}
	}
	for i, inst := range all {
		all[i].imported = imported[id{inst.root, inst.Dir, inst.PkgName}]
	}
}

// dropInherited drops each instance that is part of a larger one. A CUE package includes the files of the
// same package in the folders above it, and those files need not be complete by themselves.
func dropInherited(all []cueInstance) []cueInstance {
	largest := map[string]int{} // by file, the size of the largest instance that has it
	for _, inst := range all {
		for _, file := range inst.BuildFiles {
			if path := inst.path(file.Filename); inst.Err == nil {
				largest[path] = max(largest[path], len(inst.BuildFiles))
			}
		}
	}
	return slices.DeleteFunc(all, func(inst cueInstance) bool {
		return inst.Err == nil && !slices.ContainsFunc(inst.BuildFiles, func(file *build.File) bool {
			return largest[inst.path(file.Filename)] == len(inst.BuildFiles)
		})
	})
}

// path returns the absolute path of a file that CUE names.
func (inst cueInstance) path(name string) string { return filepath.Join(string(inst.root), name) }
