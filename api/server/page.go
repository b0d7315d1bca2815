package server

import (
	"cmp"
	"crypto/rand"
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

// listing is the whole answer to a paged request, or a page of it.
type listing[Item any] struct {
	items    []Item
	problems []reconcile.Problem
}

// listings keeps the answers that are being paged through. So all pages show one moment,
// and a fleet is surveyed once for them all, not once for each.
type listings struct{ *cache.LRUExpireCache }

func newListings() listings { return listings{cache.NewLRUExpireCache(maxListings)} }

type pageRequest interface {
	GetPageSize() int32
	GetPageToken() string
}

// turnPage returns the page that req asks for, and the token of the next. It calls list for a first page.
func turnPage[Item any](kept listings, req pageRequest, list func() (listing[Item], error)) (page listing[Item], next string, err error) {
	if req.GetPageSize() < 0 {
		return page, "", failure(reconcile.CodeInvalid, "a page size cannot be negative")
	}
	var all listing[Item]
	id, start := rand.Text(), 0
	if token := req.GetPageToken(); token == "" {
		all, err = list()
	} else {
		all, id, start, err = recall[Item](kept, token)
	}
	if err != nil {
		return page, "", err
	}
	end := start + min(cmp.Or(int(req.GetPageSize()), defaultPageSize), maxPageSize)
	if end < max(len(all.items), len(all.problems)) {
		kept.Add(id, all, listingLife)
		next = id + "." + strconv.Itoa(end)
	} else {
		kept.Remove(id)
	}
	return listing[Item]{window(all.items, start, end), window(all.problems, start, end)}, next, nil
}

func recall[Item any](kept listings, token string) (all listing[Item], id string, start int, err error) {
	id, offset, _ := strings.Cut(token, ".")
	position, err := strconv.ParseUint(offset, 10, 30)
	if err != nil {
		return all, "", 0, failure(reconcile.CodeInvalid, "the page token is not one that this server gave")
	}
	found, _ := kept.Get(id)
	all, ok := found.(listing[Item])
	if !ok {
		return all, "", 0, failure(codePageExpired, "the page token has expired; begin again without one")
	}
	return all, id, int(position), nil
}

func window[T any](all []T, start, end int) []T { return all[min(start, len(all)):min(end, len(all))] }
