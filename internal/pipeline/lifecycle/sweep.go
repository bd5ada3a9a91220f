package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/slipway/slipway/internal/cluster/serving"
	"github.com/slipway/slipway/internal/store/record"
)

// unattended is how long a submission that was admitted outside Argo may stay pending.
const unattended = 24 * time.Hour

// sweep brings the cluster in line with the records. One failure does not keep it from the rest.
func (m Manager) sweep(ctx context.Context, records []record.Record, aliases []record.Alias, dryRun bool, done *chores) error {
	list, err := m.cluster().List(ctx)
	if err != nil {
		return err
	}
	services := map[string]serving.Service{}
	for _, s := range list {
		services[s.SubmissionID] = s
	}
	scalers, err := m.cluster().Scalers(ctx)
	errs := []error{err}
	repair := func(what, name string, do func() error) {
		if dryRun {
			slog.Info("dry run: would "+what, "name", name)
			do = func() error { return nil }
		} else {
			slog.Info(what, "name", name)
		}
		errs = append(errs, done.add(what, name, do()))
	}
	m.meter(ctx, records, services, repair)
	for _, r := range records {
		service, exists := services[r.ID]
		delete(services, r.ID)
		switch r.Status {
		case record.Pending:
			since, _ := r.Entered(record.Pending)
			ending, err := m.ending(ctx, since.Run, since.Time)
			if errs = append(errs, err); ending != "" {
				repair("settle a dead run", r.ID, func() error { return m.abandon(ctx, r, ending) })
			}
		case record.Deployed:
			if cause := cmp.Or(whyUnhealthy(service, exists), lostMembers(r, records)); cause != r.Unhealthy && r.Service.Namespace == m.Settings.Namespaces.Serving {
				repair("record a change of health", r.ID, func() error { return m.recordHealth(ctx, r.ID, cause) })
			}
			if r.Scaled && exists && !service.Stopped && !service.Deleting && service.Replicas != r.Submission.Replicas {
				repair("finish scaling", r.ID, func() error { return m.followReplicas(ctx, r) })
			}
		default:
			freed := service.Deleting || service.Stopped && r.Status == record.Inactive && !scalers[service.Name]
			if exists && !freed && !m.Now().Before(r.KeepUntil) {
				repair("free a leftover service", service.Name, func() error { return m.follow(ctx, r) })
			}
		}
	}
	for _, s := range services {
		if s.Shared {
			m.sweepEngine(ctx, s, records, repair)
		} else {
			slog.Warn("a service has no readable record in this bucket, and is left alone", "service", s.Name)
		}
	}
	if !dryRun {
		errs = append(errs, m.sweepScalers(ctx, records, list, scalers))
	}
	aliasesErr := m.sweepAliases(ctx, records, aliases, repair)
	routersErr := m.sweepRouters(ctx, records, repair)
	return errors.Join(append(errs, aliasesErr, routersErr)...)
}

// ending says how a run has ended without finishing what it began at since, or is empty.
func (m Manager) ending(ctx context.Context, run record.Run, since time.Time) (string, error) {
	if run.Name == "" {
		if m.Now().Sub(since) > unattended {
			return "it was admitted by hand and not promoted within a day", nil
		}
		return "", nil
	}
	ending, err := m.runs().Ending(ctx, run)
	if ending == "" {
		return "", err
	}
	return "its workflow " + run.Name + " " + ending, nil
}

func whyUnhealthy(s serving.Service, exists bool) string {
	switch {
	case !exists || s.Deleting:
		return "its InferenceService has been deleted; " + serving.RestoreHint
	case s.Stopped:
		return "its InferenceService has been stopped; " + serving.RestoreHint
	default:
		return s.Unhealthy
	}
}

func (m Manager) recordHealth(ctx context.Context, id, cause string) error {
	_, err := m.Records.Update(ctx, id, func(r *record.Record) error {
		if r.Status != record.Deployed {
			return nil
		}
		// The cause may read differently at each sweep; the history gets only the turns.
		if cause == "" && r.Unhealthy != "" {
			r.Note(m.event("", "healthy again"))
		} else if cause != "" && r.Unhealthy == "" {
			r.Note(m.event("", "unhealthy: %s", cause))
		}
		r.Unhealthy = cause
		return nil
	})
	return err
}

// A repairer makes one repair, or in a dry run only logs it.
type repairer func(what, name string, do func() error)

func (m Manager) sweepAliases(ctx context.Context, records []record.Record, aliases []record.Alias, repair repairer) error {
	actual, err := m.cluster().Aliases(ctx)
	if err != nil {
		return err
	}
	services := map[string]string{}
	for _, r := range records {
		services[r.ID] = r.Service.Name
	}
	var errs []error
	for _, a := range aliases {
		var ending string
		if a.Canary != nil {
			ending, err = m.ending(ctx, a.Canary.Run, a.Canary.Since)
			errs = append(errs, err)
		}
		// The alias is read again, since a canary's step may have moved it.
		mend := func() error {
			_, err := m.updateAlias(ctx, a.Name, func(now *record.Alias) error {
				if ending != "" && now.Tries(a.Canary.ID) {
					now.DropCanary(m.event("", "%s", ending))
				}
				return nil
			})
			if errors.Is(err, serving.ErrUnfit) { // the target's record is flagged, and a later sweep tries again
				slog.Warn(err.Error())
				return nil
			}
			return err
		}
		switch want := cmp.Or(a.Splits(), services[a.Target]); {
		case ending != "":
			repair("drop the canary of a dead run", a.Name, mend)
		case want == actual[a.Name]:
		case a.Target == "":
			repair("remove an alias", a.Name, mend)
		case want != "":
			repair("point an alias at its target", a.Name, mend)
		}
	}
	return errors.Join(errs...)
}
