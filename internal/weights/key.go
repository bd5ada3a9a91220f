// Package weights keeps models in the bucket: which files of a repo make up a
// model, where they go, and the manifest that says that they are all there.
package weights

import (
	"context"
	"maps"
	"regexp"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/bucket"
	"github.com/slipway/slipway/internal/fault"
)

const (
	// Root is the prefix of every Key.
	Root = "weights/"
	// ManifestFile is written last, and deleted first.
	ManifestFile = ".slipway.json"

	parallelDeletes = 16
)

// Key returns the prefix of the weights that all submissions of a commit share.
// The variant is the quantisation that the uploader applies: none, fp8 or w4a16.
func Key(repo, commit, variant string) string {
	return Root + repo + "/" + commit + "/" + variant + "/"
}

var keyPattern = regexp.MustCompile(`^` + Root + `(?:\w[\w.-]*/){1,2}[0-9a-f]{40}/[a-z0-9]+/`)

// KeyOf returns the Key that an object lies under, or "".
func KeyOf(object string) string { return keyPattern.FindString(object) }

// Keys returns, in order, every Key that has an object or an unfinished upload.
func Keys(ctx context.Context, b *bucket.Bucket) ([]string, error) {
	objects, err := b.List(ctx, Root)
	if err != nil {
		return nil, err
	}
	uploads, err := b.Uploads(ctx, Root)
	if err != nil {
		return nil, err
	}
	keys := map[string]bool{}
	for _, o := range objects {
		keys[KeyOf(o.Key)] = true
	}
	for _, u := range uploads {
		keys[KeyOf(u.Key)] = true
	}
	delete(keys, "")
	return slices.Sorted(maps.Keys(keys)), nil
}

// Delete removes the weights under key, and their unfinished uploads. The
// manifest goes first, so that what a kill leaves behind never passes for a model.
func Delete(ctx context.Context, b *bucket.Bucket, key string) error {
	if key == "" || KeyOf(key) != key {
		return fault.Input("%.200q is not the prefix of one set of weights; want %s", key, Key("ORG/NAME", "COMMIT", "VARIANT"))
	}
	if err := b.Delete(ctx, key+ManifestFile); err != nil {
		return err
	}
	uploads, err := b.Uploads(ctx, key)
	if err != nil {
		return err
	}
	objects, err := b.List(ctx, key)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDeletes)
	for _, u := range uploads {
		group.Go(func() error { return u.Abort(ctx) })
	}
	for _, o := range objects {
		group.Go(func() error { return b.Delete(ctx, o.Key) })
	}
	return group.Wait()
}
