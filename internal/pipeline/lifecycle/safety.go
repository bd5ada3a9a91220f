package lifecycle

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/arena/policy"
	"github.com/slipway/slipway/internal/cluster/serving"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/spec/contract"
	"github.com/slipway/slipway/internal/store/record"
)

// maxScored bounds the scoring runs that one sweep starts. The next takes the rest.
const maxScored = 10

// scoringRun is named after this run, so that a retried step starts no second.
func (m Manager) scoringRun(r record.Record) string {
	return fmt.Sprintf("%s-%.8x", contract.ScoreWorkflow, sha256.Sum256([]byte(m.Run.UID+r.ID)))
}

func (m Manager) startScoring(ctx context.Context, r record.Record) error {
	return m.runs().Start(ctx, contract.ScoreWorkflow, m.scoringRun(r), r)
}

// scoreMissing has the deployed submissions scored that lack a score, the newest first.
func (m Manager) scoreMissing(ctx context.Context, records []record.Record, dryRun bool, done *chores) error {
	if m.Settings.Scoring.Judge.URL == "" {
		return nil
	}
	started := 0
	for _, r := range slices.Backward(records) {
		if r.Status != record.Deployed || !r.LacksScore() || started == maxScored {
			continue
		}
		// Scoring wakes an engine, so one whose scoring keeps failing would never sleep.
		if since, _ := r.Entered(record.Deployed); r.Submission.Sleeps() && m.Now().Sub(since.Time)%(24*time.Hour) > time.Hour {
			continue
		}
		busy, err := m.runs().Busy(ctx, r)
		if err != nil {
			return err
		}
		answers, err := m.clusterOf(r).Answers(ctx, r.Service.Name)
		if err == nil && answers && !busy {
			started++
			if !dryRun {
				slog.Info("scoring it again", "id", r.ID)
				err = m.startScoring(ctx, r)
			}
			err = done.add("start scoring", r.ID, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// releaseHeld lets the submissions take over that nothing holds back any longer.
func (m Manager) releaseHeld(ctx context.Context, records []record.Record, dryRun bool, done *chores) error {
	var errs []error
	for _, r := range slices.Backward(records) {
		if r.Held == "" {
			continue
		}
		r, err := m.Records.Get(ctx, r.ID) // a newer one may just have retired it
		switch {
		case err != nil || r.Status != record.Deployed:
		case !dryRun:
			err = m.release(ctx, r, done)
		case r.Held != OnTrial:
			done.note("try to release what is held back, which may move its alias", r.ID)
		}
		if errors.Is(err, serving.ErrUnfit) {
			slog.Warn(err.Error(), "id", r.ID)
		} else {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// release ends the work of the run that made r.
func (m Manager) release(ctx context.Context, r record.Record, done *chores) error {
	m.Run = r.Run // a run switches an alias only once
	if err := m.takeOver(ctx, &r, done); err != nil || r.Held != "" {
		return err
	}
	done.note("release what was held back", r.ID)
	return nil
}

// reportUnsafe returns an error for each alias's target or blend's member that scores
// below the floor, which the policy may not retire. The webhook hears of each once.
func (m Manager) reportUnsafe(ctx context.Context, records []record.Record, aliases []record.Alias) error {
	serves := map[string]string{}
	for id, blend := range blended(records) {
		serves[id] = "the blend " + blend
	}
	for id, alias := range record.Targets(aliases) {
		serves[id] = "the alias " + alias
	}
	var errs []error
	for _, r := range records {
		why := policy.ShortOfFloor(m.Settings.Policy, r)
		unsafe := serves[r.ID] != "" && r.Score != nil && why != ""
		if unsafe {
			alarm := fault.Final("%s serves %s, but %s; replace that, as by a rollback, or deactivate it with force=true", r.ID, serves[r.ID], why)
			errs = append(errs, alarm)
			result := Result{Text: "Below the safety floor: " + alarm.Error(), Status: "below_floor", Cause: why}
			if !r.BelowFloor && !m.tell(ctx, m.Run, r, result) {
				continue
			}
		}
		if unsafe != r.BelowFloor {
			_, err := m.Records.Update(ctx, r.ID, func(r *record.Record) error {
				if r.BelowFloor = unsafe; unsafe {
					r.Note(m.event("", "it serves %s, but %s", serves[r.ID], why))
				}
				return nil
			})
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
