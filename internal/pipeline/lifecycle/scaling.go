package lifecycle

import (
	"context"
	"errors"

	"github.com/slipway/slipway/internal/cluster/serving"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/pipeline/deploy"
	"github.com/slipway/slipway/internal/spec/submission"
	"github.com/slipway/slipway/internal/store/record"
)

// requireKEDA refuses a submission that would autoscale in a cluster that cannot.
func (m Manager) requireKEDA(ctx context.Context, s submission.Submission) error {
	if !s.Autoscales() {
		return nil
	}
	installed, err := m.cluster().HasKEDA(ctx)
	if err == nil && !installed {
		err = fault.Input("min_replicas, max_replicas: the cluster has no KEDA to scale with; %s, or drop them and give replicas", serving.InstallKEDA)
	}
	return err
}

// inherited returns the engines that s has to start with, so that it can take the load of its alias at once.
func (m Manager) inherited(ctx context.Context, s submission.Submission) (int, error) {
	if !s.Autoscales() || s.Alias == "" {
		return 0, nil
	}
	a, err := m.Records.Alias(ctx, s.Alias)
	if err != nil {
		return 0, err
	}
	target, err := m.readable(ctx, a.Target)
	if target.ID == "" {
		return 0, err
	}
	services, err := m.cluster().List(ctx)
	_, most := s.Engines()
	for _, service := range services {
		if service.Name == target.EngineService() {
			return min(service.Placed, most), nil
		}
	}
	return 0, err
}

func (m Manager) fitScaler(ctx context.Context, r record.Record) error {
	return deploy.FitScaler(ctx, m.Settings, m.Records, m.clusterOf(r), r)
}

// sweepScalers gives each engine that autoscales the bounds of its users, and the times in the settings.
// It leaves them while an engine starts, since a restore may have raised them and be waiting for that one.
func (m Manager) sweepScalers(ctx context.Context, records []record.Record, services []serving.Service, scalers map[string]bool) error {
	var errs []error
	done := map[string]bool{}
	for _, s := range services {
		done[s.Name] = s.Starting && scalers[s.Name]
	}
	for _, r := range records {
		if r.Status == record.Deployed && !done[r.EngineService()] {
			done[r.EngineService()] = true
			errs = append(errs, m.fitScaler(ctx, r))
		}
	}
	return errors.Join(errs...)
}
