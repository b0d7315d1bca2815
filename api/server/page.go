package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/sandhold/sandhold/reconcile"
)

// Limits on paging. The manual lists them.
const (
	defaultPageSize = 100
	maxPageSize     = 1000
	maxListings     = 32
	listingLife     = 5 * time.Minute
)

// exhausted is the item position in a page token once every item has been sent but some problems have not.
const exhausted = "end"

// listing is the answer to a paged request.
type listing[Item any] struct {
	// items returns up to size items from a position, and the position of the next item. The empty string
	// stands both for the start and, in the result, for the end.
	items    func(ctx context.Context, from string, size int) (items []Item, next string, err error)
	problems []reconcile.Problem
	searched []reconcile.Search
}

// page is a part of a listing, and the token of the next part.
type page[Item any] struct {
	items    []Item
	problems []reconcile.Problem
	searched []reconcile.Search
	next     string
}

// inMemory pages through items that are all at hand.
func inMemory[Item any](all []Item) func(context.Context, string, int) ([]Item, string, error) {
	return func(_ context.Context, from string, size int) (items []Item, next string, err error) {
		start, err := parseOffset(cmp.Or(from, "0"))
		if start+size < len(all) {
			next = strconv.Itoa(start + size)
		}
		return window(all, start, start+size), next, err
	}
}

// listings keeps the answers that callers are paging through. So all pages show the same moment, and a fleet
// is surveyed once per listing rather than once per page.
type listings struct{ *cache.LRUExpireCache }

func newListings() listings { return listings{cache.NewLRUExpireCache(maxListings)} }

// listingKey ties a listing to its caller, so that a page token is of no use to anyone else.
type listingKey struct{ owner, id string }

// ownerOf identifies the caller by name and bounds. The name alone is not enough, because a token can be
// revoked and created again with other bounds.
func ownerOf(ctx context.Context) string {
	who := callerOf(ctx)
	return fmt.Sprintf("%q %q", who.Name, who.Bounds())
}

type pageRequest interface {
	GetPageSize() int32
	GetPageToken() string
}

// turnPage returns the page that req asks for. It calls list for a first page. A token has
// three parts: the listing's ID, the offset in its problems, and the place in its items.
func turnPage[Item any](ctx context.Context, kept listings, req pageRequest, list func() (listing[Item], error)) (turned page[Item], err error) {
	if req.GetPageSize() < 0 {
		return turned, failure(reconcile.CodeInvalid, "a page size cannot be negative")
	}
	var all listing[Item]
	at, owner := bookmark{id: rand.Text()}, ownerOf(ctx)
	if token := req.GetPageToken(); token == "" {
		all, err = list()
	} else {
		all, at, err = recall[Item](kept, owner, token)
	}
	if err != nil {
		return turned, err
	}
	turned.searched = all.searched
	size := min(cmp.Or(int(req.GetPageSize()), defaultPageSize), maxPageSize)
	nextItem := ""
	if at.item != exhausted {
		turned.items, nextItem, err = all.items(ctx, at.item, size)
		if err != nil {
			return turned, err
		}
	}
	nextProblem := at.problem + size
	turned.problems = window(all.problems, at.problem, nextProblem)
	if nextItem == "" && nextProblem >= len(all.problems) {
		kept.Remove(listingKey{owner, at.id})
		return turned, nil
	}
	kept.Add(listingKey{owner, at.id}, all, listingLife)
	turned.next = fmt.Sprintf("%s.%d.%s", at.id, nextProblem, cmp.Or(nextItem, exhausted))
	return turned, nil
}

// bookmark is what a page token says.
type bookmark struct {
	id      string
	problem int
	item    string
}

func recall[Item any](kept listings, owner, token string) (all listing[Item], at bookmark, err error) {
	id, rest, _ := strings.Cut(token, ".")
	offset, item, _ := strings.Cut(rest, ".")
	problem, err := parseOffset(offset)
	if err != nil {
		return all, at, err
	}
	found, _ := kept.Get(listingKey{owner, id})
	all, ok := found.(listing[Item])
	if !ok {
		return all, at, failure(codePageExpired, "the page token has expired; ask for the first page again")
	}
	return all, bookmark{id: id, problem: problem, item: item}, nil
}

func parseOffset(text string) (int, error) {
	offset, err := strconv.ParseUint(text, 10, 30)
	if err != nil {
		return 0, failure(reconcile.CodeInvalid, "the page token is not one that this server gave")
	}
	return int(offset), nil
}

func window[T any](all []T, start, end int) []T { return all[min(start, len(all)):min(end, len(all))] }
