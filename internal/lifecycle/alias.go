package lifecycle

import (
	"context"
	"log/slog"
	"slices"

	"github.com/slipway/slipway/internal/contract"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/record"
	"github.com/slipway/slipway/internal/serving"
)

// offerAlias points r's alias at r, unless that would be a step back: a slow run
// may finish after a newer one, and a redeploy is old by nature.
func (m Manager) offerAlias(ctx context.Context, r record.Record) error {
	return m.switchAlias(ctx, r.Submission.Alias, func(a *record.Alias) error {
		if a.Target != "" {
			current, err := m.Records.Get(ctx, a.Target)
			if err != nil {
				return err
			}
			if current.Created.After(r.Created) || r.Run.UID != m.Run.UID {
				return nil
			}
		}
		a.Point(r.ID, m.event("", "promoted"))
		return nil
	})
}

// moveAlias carries out the actions alias, rollback and unalias.
func (m Manager) moveAlias(ctx context.Context, p contract.ManageParameters) error {
	if p.Alias == "" {
		return fault.Input("alias: required for the action %s", p.Action)
	}
	if err := m.cluster().CheckAlias(ctx, p.Alias); err != nil {
		return err
	}
	e := m.byHand("", p)
	return m.switchAlias(ctx, p.Alias, func(a *record.Alias) (err error) {
		switch {
		case p.Action == contract.ActionAlias || p.Action == contract.ActionRollback && p.SubmissionID != "":
			err = m.requireDeployed(ctx, p.SubmissionID)
			a.Point(p.SubmissionID, e)
		case a.Target == "":
			err = fault.Input("alias: there is none called %s", a.Name)
		case p.Action == contract.ActionUnalias:
			a.Point("", e)
		default:
			err = m.rollBack(ctx, a, e)
		}
		if err == nil && p.DryRun {
			slog.Info("dry run: the alias would be switched", "alias", a.Name, "to", a.Target)
			return errDryRun
		}
		return err
	})
}

func (m Manager) rollBack(ctx context.Context, a *record.Alias, e record.Event) error {
	for i, id := range slices.Backward(a.Previous) {
		r, err := m.Records.Get(ctx, id)
		if err != nil {
			return err
		}
		if r.Status == record.Deployed && id != a.Target {
			a.RollBack(i, e)
			return nil
		}
	}
	return fault.Final("no earlier target of the alias %s is still deployed; redeploy one of %v first, or give a submission_id", a.Name, a.Previous)
}

func (m Manager) requireDeployed(ctx context.Context, id string) error {
	r, err := m.Records.Get(ctx, id)
	if err == nil && r.Status != record.Deployed {
		return fault.Final("%s is %s, and an alias takes only a deployed submission", id, r.Status)
	}
	return err
}

// switchAlias applies change once for this run, and has the cluster follow.
func (m Manager) switchAlias(ctx context.Context, name string, change func(*record.Alias) error) error {
	a, err := m.Records.UpdateAlias(ctx, name, func(a *record.Alias) error {
		if a.SwitchedBy(m.Run) {
			return nil
		}
		return change(a)
	})
	if err != nil {
		return err
	}
	if a.Target == "" {
		return m.cluster().DeleteAlias(ctx, name)
	}
	target, err := m.Records.Get(ctx, a.Target)
	if err != nil {
		return err
	}
	if err := m.cluster().PointAlias(ctx, name, target.Service.Name); err != nil {
		return err
	}
	slog.Info("the alias serves", "alias", name, "id", a.Target, "endpoint", serving.AliasURL(name, m.Settings.Namespaces.Serving))
	return nil
}
