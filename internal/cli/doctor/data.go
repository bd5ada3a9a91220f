package doctor

import (
	"context"
	"errors"

	"github.com/slipway/slipway/internal/arena/battle"
	"github.com/slipway/slipway/internal/arena/vote"
	"github.com/slipway/slipway/internal/store/bucket"
	"github.com/slipway/slipway/internal/store/record"
)

// checkData reads every record, alias, battle and vote, and passes on what the records say is unhealthy.
func (d *doctor) checkData(ctx context.Context) {
	store := record.Store{Bucket: d.store}
	records, recordsErr := store.List(ctx)
	for _, r := range records {
		if r.Unhealthy != "" {
			d.report(Warning, "see `slipway logs "+r.ID+"`", "the last sweep found %s unhealthy: %s", r.ID, r.Unhealthy)
		}
	}
	_, aliasesErr := store.Aliases(ctx)
	_, battlesErr := battle.Load(ctx, d.store)
	votesErr := vote.Check(ctx, d.store)
	for _, kind := range []struct {
		name, until string
		err         error
	}{
		{"records", "no weights are deleted", recordsErr},
		{"aliases", "the policy and keep_last deactivate nothing", aliasesErr},
		{"battles", "ratings leave it out and top_k retires nothing", battlesErr},
		{"votes", "every command that reads battles warns of it", votesErr},
	} {
		unreadable, _ := errors.AsType[bucket.Unreadable](kind.err)
		for _, cause := range unreadable {
			d.report(Warning, "do so soon: until then "+kind.until, "%v", cause)
		}
		if bucket.Failed(kind.err) {
			d.report(Unknown, "run `slipway index` if there are many, and then this again", "could not read the %s: %v", kind.name, kind.err)
		}
	}
	if errors.Join(recordsErr, aliasesErr, battlesErr, votesErr) == nil {
		d.ok("every record, alias, battle and vote can be read")
	}
}
