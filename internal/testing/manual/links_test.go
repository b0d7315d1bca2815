package manual_test

import (
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	codeSpan  = regexp.MustCompile("`[^`]*`")
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// link matches the target of "[text](target)" and of "[label]: target".
	link = regexp.MustCompile(`(?m)\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)`)
	// notInAnchor is what GitHub drops from a heading to make its anchor.
	notInAnchor = regexp.MustCompile(`\]\([^)]*\)|[^\pL\pN _-]`)
)

func TestEveryRelativeLinkResolves(t *testing.T) {
	pages := map[string]string{}
	anchors := map[string][]string{}
	for _, name := range filesEndingIn(t, ".md") {
		pages[name] = codeBlock.ReplaceAllString(read(t, name), "")
		anchors[name] = anchorsOf(pages[name])
	}
	for name, page := range pages {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(page, ""), -1) {
			target := match[1] + match[2]
			if err := follow(name, target, anchors); err != nil {
				t.Errorf("%s links to %s: %v", name, target, err)
			}
		}
	}
}

func follow(from, target string, anchors map[string][]string) error {
	to, err := url.Parse(target)
	if err != nil || to.IsAbs() {
		return err
	}
	name := from
	if to.Path != "" {
		name = path.Join(path.Dir(from), to.Path)
	}
	info, err := fs.Stat(repo, name)
	if err != nil {
		return err
	}
	if info.IsDir() { // GitHub shows a folder's README below its files.
		name = path.Join(name, "README.md")
	}
	if to.Fragment != "" && !slices.Contains(anchors[name], to.Fragment) {
		return fmt.Errorf("%s has no such heading", name)
	}
	return nil
}

// anchorsOf numbers repeated headings as GitHub does: "limits", "limits-1" and so on.
func anchorsOf(page string) (anchors []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if seen[anchor]++; seen[anchor] > 1 {
			anchor = fmt.Sprint(anchor, "-", seen[anchor]-1)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}
