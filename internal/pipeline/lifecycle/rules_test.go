package lifecycle_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway/slipway/internal/spec/contract"
	"github.com/slipway/slipway/internal/store/record"
)

func TestARollbackSticks(t *testing.T) {
	w := newWorld(t, "schedules: [{name: daily, submission: org-a_v1, cron: '@daily', only_if_changed: true}]")
	good := w.deploy("model_repo: org/a, alias: chat")
	if _, r := w.resubmit(contract.ResubmitParameters{Schedule: "daily"}); r.ID != "" {
		t.Errorf("the schedule made %s of an unchanged repo", r.ID)
	}
	w.commit("org/a")
	bad := w.deploy("model_repo: org/a, alias: chat")
	underWay, twin := w.start("model_repo: org/a, alias: chat")
	w.must(w.act(contract.ActionRollback, "", "chat"))

	if _, r := w.resubmit(contract.ResubmitParameters{Schedule: "daily"}); r.ID != "" {
		t.Errorf("the schedule made %s of a commit that was deployed by hand", r.ID)
	}
	_, err := w.run().Resubmit(w.ctx, contract.ResubmitParameters{SubmissionID: good, Commit: "newest", Overrides: "replicas: 2"})
	w.refused(err, "was rolled back from "+bad)
	_, err = underWay.Promote(w.ctx)
	w.refused(err, "held back")
	w.must(w.act(contract.ActionSweep, "", ""))
	w.expect(twin.ID, record.Deployed, "up")
	w.expectAlias("chat", good)

	m, _ := w.resubmit(contract.ResubmitParameters{SubmissionID: good, Commit: "same", Overrides: "replicas: 2"})
	w.expectAlias("chat", w.promote(m))
	w.must(w.act(contract.ActionAlias, bad, "chat"))
	w.expectAlias("chat", w.deploy("model_repo: org/a, alias: chat"))
}

func TestARollbackWithinOneCommitBarsOnlyThatWayOfServingIt(t *testing.T) {
	w := newWorld(t, "")
	w.deploy("model_repo: org/a, alias: chat")
	const hot = "model_repo: org/a, alias: chat, generation_params: {temperature: 2}"
	w.deploy(hot)
	w.must(w.act(contract.ActionRollback, "", "chat"))

	_, err := w.run().Admit(w.ctx, w.submission(hot+", replicas: 2"))
	w.refused(err, "was rolled back")
	w.expectAlias("chat", w.deploy("model_repo: org/a, alias: chat, generation_params: {temperature: 1.5}"))
}

func TestAResubmitSaysThatItsCommitDiffers(t *testing.T) {
	w := newWorld(t, "")
	first := w.record(w.deploy("model_repo: org/a"))
	newest := w.commit("org/a")
	m, _ := w.resubmit(contract.ResubmitParameters{SubmissionID: first.ID, Commit: "newest"})
	w.promote(m)
	w.must(m.Settle(w.ctx, ""))
	if want := fmt.Sprintf("commit %.8s, where its parent org-a_v1 served %.8s", newest, first.Model.Commit); !strings.Contains(w.told[0].Text, want) {
		t.Errorf("got %q; want %q in it", w.told[0].Text, want)
	}
}

func TestAFrozenAliasStaysUntilItIsUnfrozen(t *testing.T) {
	w := newWorld(t, "")
	w.refused(w.act(contract.ActionFreeze, "", "chat"), "none called chat")
	older := w.deploy("model_repo: org/a, alias: chat")
	served := w.deploy("model_repo: org/a, alias: chat")
	underWay, next := w.start("model_repo: org/b, alias: chat")
	w.must(w.act(contract.ActionFreeze, "", "chat"))

	_, admitErr := w.run().Admit(w.ctx, next.Submission)
	_, promoteErr := underWay.Promote(w.ctx)
	for _, err := range []error{
		admitErr, promoteErr, w.act(contract.ActionRollback, "", "chat"), w.act(contract.ActionUnalias, "", "chat"), w.act(contract.ActionAlias, older, "chat"),
	} {
		w.refused(err, "is frozen")
	}
	w.must(w.act(contract.ActionSweep, "", ""))
	w.expectAlias("chat", served)

	w.must(w.act(contract.ActionUnfreeze, "", "chat"))
	w.must(w.act(contract.ActionSweep, "", ""))
	if w.expectAlias("chat", next.ID); w.record(next.ID).Held != "" {
		t.Error("it is still marked as held back")
	}
}

func TestAnAliasIsKeptForItsRepos(t *testing.T) {
	w := newWorld(t, "aliases: {chat: {repos: [ORG/a*]}}")
	w.expectAlias("chat", w.deploy("model_repo: org/a, alias: chat"))
	_, err := w.run().Admit(w.ctx, w.submission("model_repo: org/b, alias: chat"))
	w.refused(err, "chat is kept for ORG/a*, not org/b")
	w.refused(w.act(contract.ActionAlias, w.deploy("model_repo: org/b, alias: open"), "chat"), "is kept for")
}

const withFloor = `
policy: {min_family_friendly_score: 0.5}
scoring: {judge: {url: 'http://judge'}}
schedules: [{name: daily, submission: org-a_v1, cron: '@daily', keep_last: 1, overrides: {alias: chat}}]`

func TestOnlyWhatHasPassedTheFloorReplacesAnything(t *testing.T) {
	w := newWorld(t, withFloor)
	w.deploy("model_repo: org/a")
	m, good := w.resubmit(contract.ResubmitParameters{Schedule: "daily"})
	w.score(good.ID, 0.5)
	w.expectAlias("chat", w.promote(m))

	m, bad := w.resubmit(contract.ResubmitParameters{Schedule: "daily"})
	w.score(bad.ID, 0.17)
	_, err := m.Promote(w.ctx)
	w.refused(err, "0.17 is below 0.5")
	w.refused(w.act(contract.ActionAlias, bad.ID, "chat"), "0.17 is below 0.5")

	m, unscored := w.resubmit(contract.ResubmitParameters{Schedule: "daily"})
	_, err = m.Promote(w.ctx)
	w.refused(err, "no family-friendly score yet")
	w.must(w.act(contract.ActionPolicy, "", ""))
	w.expectAlias("chat", good.ID)
	w.expect(good.ID, record.Deployed, "up")
	w.expect(bad.ID, record.Inactive, "stopped")

	w.score(unscored.ID, 0.9)
	w.manageSays("sweep, dry_run: true", "Dry run: the sweep would ...try to release what is held back, which may move its alias (org-a_v4)")
	w.expectAlias("chat", good.ID)
	w.manageSays("sweep", "The sweep had to ...hand over the alias chat (org-a_v4), deactivate what keep_last no longer keeps (org-a_v2), release what was held back (org-a_v4)")
	w.expectAlias("chat", unscored.ID)
	w.expect(good.ID, record.Inactive, "stopped")
}

func TestAFloorNeedsAJudge(t *testing.T) {
	w := newWorld(t, "policy: {min_family_friendly_score: 0.5}")
	_, err := w.run().Admit(w.ctx, w.submission("model_repo: org/a, alias: chat"))
	w.refused(err, "no scoring.judge.url")
}

func TestTheSweepHasAMissingScoreMeasuredOnceAtATime(t *testing.T) {
	w := newWorld(t, withFloor)
	id := w.deploy("model_repo: org/a")
	// scorings sweeps, and then ends every run that is labelled with the submission.
	scorings := func() (started int) {
		w.must(w.act(contract.ActionSweep, "", ""))
		w.must(w.act(contract.ActionSweep, "", ""))
		for _, run := range w.cluster.List("workflows") {
			if strings.HasPrefix(run.GetName(), contract.ScoreWorkflow) {
				started++
			}
			w.cluster.Remove("workflows", run.GetNamespace(), run.GetName())
		}
		return started
	}
	if byPromote, bySweep := scorings(), scorings(); byPromote != 1 || bySweep != 1 {
		t.Errorf("got %d scorings and then %d; want one each time", byPromote, bySweep)
	}
	if w.score(id, 1); scorings() != 0 {
		t.Error("it was scored again")
	}
}

func TestATargetThatFallsBelowTheFloorIsReported(t *testing.T) {
	w := newWorld(t, withFloor)
	m, r := w.start("model_repo: org/a, alias: chat")
	w.score(r.ID, 1)
	w.promote(m)
	w.score(r.ID, 0.33)
	for range 2 {
		w.refused(w.act(contract.ActionPolicy, "", ""), "serves the alias chat, but its family-friendly score of 0.33 is below 0.5")
	}
	if w.expectAlias("chat", r.ID); len(w.told) != 1 || w.told[0].Status != "below_floor" {
		t.Errorf("the webhook was told %+v; want one alarm", w.told)
	}
}
