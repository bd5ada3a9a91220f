package lifecycle

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/retry"
	"github.com/slipway/slipway/internal/store/record"
)

// OnTrial is what holds a canary back, from promote until it has its alias or is deactivated.
const OnTrial = "it is a canary, and has not taken its alias"

// partingTime fits within the grace period of a step that is being stopped.
const partingTime = 20 * time.Second

// beginCanary makes r the canary of a, with no users yet, in place of any other.
func (m Manager) beginCanary(ctx context.Context, a *record.Alias, r record.Record) error {
	if ending, err := m.ending(ctx, m.Run, m.Now()); err != nil {
		return err
	} else if ending != "" {
		return bar("its canary needs a run, and %s; retry or resubmit that, or use the action alias", ending)
	}
	a.DropCanary(m.event("", "%s took its place", r.ID))
	a.Canary = &record.Canary{ID: r.ID, Run: m.Run, Since: m.Now().UTC()}
	a.Note(m.event("", "%s became the canary", r.ID))
	return nil
}

// splitName is one of a canary's own, so that ending it never touches its successor.
func splitName(id string) string {
	return fmt.Sprintf("canary-%.6x", sha256.Sum256([]byte(id)))
}

// rejectCanary drops a's canary as a rollback does: its commit is not to come back unasked.
func (m Manager) rejectCanary(ctx context.Context, a *record.Alias, e record.Event) error {
	r, err := m.readable(ctx, a.Canary.ID)
	a.Reject(r)
	a.DropCanary(e)
	return err
}

// Canary moves the users of an alias to the run's submission in steps, or back. After a kill it starts its step again.
func (m Manager) Canary(ctx context.Context) error {
	r, err := m.canaryOfRun(ctx)
	if err != nil {
		return err
	}
	err = trial{m, r}.run(ctx)
	if ctx.Err() != nil {
		return cmp.Or(m.part(ctx, r), ctx.Err())
	}
	if fault.IsTransient(err) {
		return err
	}
	why := "it ended without a verdict"
	if err != nil && !errors.Is(err, errTrialOver) {
		why = err.Error()
	}
	a, err := m.endCanary(ctx, r, why)
	if dropped := a.Dropped(r.ID); dropped != "" && err == nil {
		return fault.Final("%s", dropped)
	}
	return err
}

// part ends the canary of a run that is terminated or deleted, which has no exit handler. For a pod that is only moved, it goes on.
func (m Manager) part(ctx context.Context, r record.Record) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingTime)
	defer cancel()
	ending, err := m.ending(ctx, m.Run, m.Now())
	if ending == "" {
		return err
	}
	_, err = m.endCanary(ctx, r, ending)
	return err
}

// Conclude follows Canary, and is kept apart from Manage as Promote is. It retires what
// the canary has replaced or, if that was dropped, the canary itself.
func (m Manager) Conclude(ctx context.Context) error {
	r, err := m.canaryOfRun(ctx)
	if err != nil {
		return err
	}
	a, err := m.endCanary(ctx, r, "its step failed without a verdict")
	if err != nil {
		return err
	}
	if r.Status == record.Deployed {
		return m.takeOver(ctx, &r, new(chores))
	}
	return fault.Final("%s", cmp.Or(a.Dropped(r.ID), r.ID+" has been retired meanwhile"))
}

func (m Manager) canaryOfRun(ctx context.Context) (record.Record, error) {
	r, err := m.Records.OfRun(ctx, m.Run)
	if err == nil && r.Submission.Canary == nil {
		err = fault.Input("canary: %s has none", r.ID)
	}
	return r, err
}

// endCanary drops r for the given reason if it is still the canary, and removes its router once callers have left that.
func (m Manager) endCanary(ctx context.Context, r record.Record, why string) (record.Alias, error) {
	a, err := m.updateAlias(ctx, r.Submission.Alias, func(a *record.Alias) error {
		if a.Tries(r.ID) {
			a.DropCanary(m.event("", "%s", why))
		}
		return nil
	})
	if err != nil {
		return a, err
	}
	if split, err := m.cluster().Get(ctx, splitName(r.ID)); split == nil {
		return a, err
	}
	if !retry.Sleep(ctx, m.Handover) {
		return a, ctx.Err()
	}
	return a, m.cluster().Delete(ctx, splitName(r.ID))
}

// dismiss frees the GPUs of a canary that was dropped, unless something else uses it. It returns why as its error.
func (m Manager) dismiss(ctx context.Context, r record.Record, why string, done *chores) error {
	err := m.protection(ctx, r)
	if err == nil {
		err = done.add("deactivate a dropped canary", r.ID, m.retire(ctx, r.ID, m.event(record.Inactive, "%s", why)))
	}
	if fault.IsTransient(err) {
		return err
	} else if err != nil {
		return bar("%s; it stays deployed, as %v", why, err)
	}
	return bar("%s", why)
}
