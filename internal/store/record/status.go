package record

import (
	"fmt"
	"slices"
	"time"
)

// Status is where a submission is in its life.
type Status string

// The statuses. Failed and Torndown are final.
const (
	Pending  Status = "pending"
	Deployed Status = "deployed"
	Inactive Status = "inactive"
	Torndown Status = "torndown"
	Failed   Status = "failed"
)

// Event is one entry of a record's history: a move, or a note under the same status.
type Event struct {
	Time   time.Time `json:"time"`
	Status Status    `json:"status"`
	Reason string    `json:"reason"`
	Run    Run       `json:"run,omitzero"`
}

// Move gives r the status of e and adds e to its history, if r may go there.
func (r *Record) Move(e Event) error {
	next := map[Status][]Status{
		Pending:  {Deployed, r.Fallback()},
		Deployed: {Inactive},
		Inactive: {Pending, Torndown},
	}
	if !slices.Contains(next[r.Status], e.Status) {
		return fmt.Errorf("%s is %s and cannot become %s", r.ID, r.Status, e.Status)
	}
	if e.Status == Deployed && (r.Check == nil || !r.Check.Passed) {
		return fmt.Errorf("%s has not passed its stress check and cannot become %s", r.ID, e.Status)
	}
	if e.Status == Pending {
		r.Check = nil
		r.Start = nil
		r.Inherited = 0 // a redeploy takes no alias
	}
	if r.Status = e.Status; !r.Live() {
		r.Hold(0, e.Time)
	}
	r.Unhealthy = ""
	r.Held = ""
	r.BelowFloor = false
	r.KeepUntil = time.Time{}
	r.Note(e)
	return nil
}

// Note adds e to r's history under the status that r has.
func (r *Record) Note(e Event) {
	e.Status = r.Status
	e.Time = e.Time.UTC()
	r.History = append(r.History, e)
}

// Fallback returns where a pending record goes when its run fails: a redeploy
// goes back to Inactive, and a first deploy has Failed.
func (r *Record) Fallback() Status {
	if _, ok := r.Entered(Deployed); ok {
		return Inactive
	}
	return Failed
}

// Entered returns r's latest move to the given status.
func (r *Record) Entered(status Status) (Event, bool) {
	for i, e := range slices.Backward(r.History) {
		if e.Status == status && (i == 0 || r.History[i-1].Status != status) {
			return e, true
		}
	}
	return Event{}, false
}

// Redeployed returns when r last came back from being inactive, or the zero time
// if it never was. What was measured before then is no ground to retire it again.
func (r *Record) Redeployed() time.Time {
	if _, ok := r.Entered(Inactive); !ok {
		return time.Time{}
	}
	e, _ := r.Entered(Pending)
	return e.Time
}

// Scored reports whether r has been scored since it was last redeployed.
func (r *Record) Scored() bool { return r.Score != nil && !r.Score.Time.Before(r.Redeployed()) }

// LacksScore reports whether r writes replies, and is not Scored.
func (r *Record) LacksScore() bool { return !r.Submission.IsClassifier() && !r.Scored() }

// Owner returns the run that last made r pending. No other run may promote or settle it.
func (r *Record) Owner() Run {
	e, _ := r.Entered(Pending)
	return e.Run
}

// OwnedBy reports whether run is r's Owner.
func (r *Record) OwnedBy(run Run) bool { return r.Owner().UID == run.UID }

// Live reports whether r is served, or on its way.
func (r Record) Live() bool { return r.Status == Pending || r.Status == Deployed }

// Runs reports whether r is meant to have pods at the given time.
func (r Record) Runs(now time.Time) bool { return r.Live() || now.Before(r.KeepUntil) }

// NeedsWeights reports whether r is served, or may be again.
func (r *Record) NeedsWeights() bool { return r.Status != Failed && r.Status != Torndown }

// Failure returns why the last run that made r pending did not deploy it. It is empty if that run did, or still may.
func (r *Record) Failure() string {
	for i, e := range slices.Backward(r.History) {
		if e.Status == Pending {
			if i+1 < len(r.History) && r.History[i+1].Status != Deployed {
				return r.History[i+1].Reason
			}
			break
		}
	}
	return ""
}

// RequirePending refuses work for a run that has ended, as `argo retry` would start.
// It repeats the cause, since a retry replaces the node that gave it.
func (r *Record) RequirePending() error {
	if r.Status == Pending {
		return nil
	}
	const ended = "its run has ended and cannot be resumed"
	if cause := r.Failure(); cause != "" {
		return fmt.Errorf("%s (%s is %s, not pending: %s)", cause, r.ID, r.Status, ended)
	}
	return fmt.Errorf("%s is %s, not pending: %s", r.ID, r.Status, ended)
}

// RequireOwner fails unless r is pending for run.
func (r *Record) RequireOwner(run Run) error {
	if !r.OwnedBy(run) {
		return fmt.Errorf("%s is now being deployed by the run %s; follow that one", r.ID, r.Owner().UID)
	}
	return r.RequirePending()
}

// requireStill fails unless r is what a step found as seen: deployed, or pending for the same run.
func (r *Record) requireStill(seen Record) error {
	if seen.Status != Deployed {
		return r.RequireOwner(seen.Owner())
	}
	if r.Status != Deployed {
		return fmt.Errorf("%s has been retired meanwhile", r.ID)
	}
	return nil
}
