package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/slipway/slipway/internal/arena/policy"
	"github.com/slipway/slipway/internal/cluster/serving"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/pipeline/step"
	"github.com/slipway/slipway/internal/retry"
	"github.com/slipway/slipway/internal/store/bucket"
	"github.com/slipway/slipway/internal/store/record"
)

// Promote marks the run's submission deployed, if its service has passed the
// gate and still stands. Then it has it take over, and starts the scoring.
func (m Manager) Promote(ctx context.Context) (record.Record, error) {
	r, err := m.Records.OfRun(ctx, m.Run)
	if errors.Is(err, bucket.ErrNotFound) {
		return r, fault.Final("this run owns no submission, so it has nothing to promote; start it afresh, without --memoized")
	} else if err != nil {
		return r, err
	}
	if r.Status != record.Deployed {
		if err := cmp.Or(r.RequirePending(), m.requireUsed(ctx, r)); err != nil {
			return r, err
		}
	}
	service, err := m.clusterOf(r).Get(ctx, r.Service.Name)
	if err != nil {
		return r, err
	}
	if !serving.Standing(service) {
		return r, fault.Final("the service %s was removed or stopped after its stress check", r.Service.Name)
	}
	r, err = m.Records.Update(ctx, r.ID, func(r *record.Record) error {
		if r.Status == record.Deployed {
			return nil
		}
		err := r.Move(m.event(record.Deployed, "passed its stress check"))
		if r.Submission.Canary != nil && r.Run.UID == m.Run.UID {
			r.Held = OnTrial // in the same write, so that no kill lets it pass for a version that has won
		}
		return err
	})
	if err != nil {
		return r, err
	}
	slog.Info("deployed", "id", r.ID, "endpoint", r.Service.URL)
	bestEffort(ctx, "it scales from the next sweep on", func(ctx context.Context) error { return m.fitScaler(ctx, r) })

	// A redeploy is old by nature, and leaves aliases and schedules alone.
	if r.Run.UID == m.Run.UID {
		err = m.takeOver(ctx, &r, new(chores))
	}
	m.enterArena(ctx, r)
	if m.Settings.Scoring.Judge.URL != "" && r.LacksScore() {
		bestEffort(ctx, "scoring was not started", func(ctx context.Context) error { return m.startScoring(ctx, r) })
	}
	if _, isRule := errors.AsType[barred](err); isRule {
		return r, step.Futile(fmt.Errorf("%s is deployed, but %w", r.ID, err))
	} else if err != nil {
		return r, fmt.Errorf("%s is deployed, but %w%s", r.ID, err, m.rerun(m.Run, r))
	}
	return r, nil
}

// takeOver gives r its alias, retires what its schedule no longer keeps, and notes that in done. If a
// rule bars it, or r is on trial, r is marked as held, and each sweep tries again.
func (m Manager) takeOver(ctx context.Context, r *record.Record, done *chores) error {
	if schedule, _ := m.Settings.Schedules.Named(r.Schedule); r.Submission.Alias == "" && schedule.KeepLast == 0 && r.Held == "" {
		return nil
	}
	held := policy.ShortOfFloor(m.Settings.Policy, *r)
	if r.Submission.Alias != "" && (held == "" || r.Held == OnTrial) {
		a, err := m.offerAlias(ctx, *r)
		switch rule, isRule := errors.AsType[barred](err); {
		case isRule:
			held = cmp.Or(held, rule.why)
		case err != nil:
			return err
		case a.Tries(r.ID):
			held = OnTrial
		case a.Dropped(r.ID) != "":
			return m.dismiss(ctx, *r, a.Dropped(r.ID), done)
		case a.Target == r.ID:
			done.note("hand over the alias "+a.Name, r.ID)
		}
	}
	was := r.Held
	r.Held = held
	// The mark is cleared last, so that the sweep finishes what a kill interrupts.
	if err := m.keepLast(ctx, *r, done); err != nil {
		return err
	}
	if held != was {
		_, err := m.Records.Update(ctx, r.ID, func(r *record.Record) error {
			if r.Held = held; held != "" {
				r.Note(m.event("", "held back: %s", held))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if held != "" && held != OnTrial {
		return bar("it is held back, and replaces nothing until a sweep finds otherwise: %s", held)
	}
	return nil
}

// keepLast deactivates the older versions that r's schedule made. Those that are
// held back are counted apart, so that they never displace one that has passed.
func (m Manager) keepLast(ctx context.Context, r record.Record, done *chores) error {
	schedule, _ := m.Settings.Schedules.Named(r.Schedule)
	if schedule.KeepLast == 0 {
		return nil
	}
	if r.Submission.Alias != "" && r.Held == "" && !retry.Sleep(ctx, m.Handover) {
		return ctx.Err()
	}
	// A record that cannot be read does not count as one of the last, so more stay.
	records, err := m.Records.List(ctx)
	if err := bucket.SkipUnreadable(err); err != nil {
		return err
	}
	aliases, err := m.Records.Aliases(ctx)
	if bucket.Failed(err) {
		return err
	} else if err != nil {
		slog.Warn("keep_last deactivates nothing, as an alias that cannot be read may point at any version", "cause", err)
		return nil
	}
	used, err := m.usesOf(ctx, records, aliases)
	if err != nil {
		return err
	}
	made := slices.DeleteFunc(records, func(old record.Record) bool {
		apart := old.ID != r.ID && (old.Held == "") != (r.Held == "")
		return old.Schedule != r.Schedule || old.Status != record.Deployed || apart
	})
	// One that was rolled back goes first, since no rollback returns to it.
	rejected := record.Rejected(aliases)
	slices.SortStableFunc(made, func(a, b record.Record) int { return rejected[b.ID] - rejected[a.ID] })
	for _, old := range made[:max(len(made)-schedule.KeepLast, 0)] {
		if old.ID == r.ID || used.protection(old) != nil {
			continue
		}
		if err := m.retire(ctx, old.ID, m.event(record.Inactive, "the schedule %s keeps its last %d versions", schedule.Name, schedule.KeepLast)); err != nil {
			return err
		}
		done.note("deactivate what keep_last no longer keeps", old.ID)
	}
	return nil
}
