//go:build integration

package plugin

import "testing"

func TestPauseSetsTheFieldOnlyWhereItHasAnEffect(t *testing.T) {
	u := newUser(t)
	u.create("tasks", "workers: {targetRef: {name: a}, sidecar: {}}")
	u.create("bare", "workers: {targetRef: {name: b}}")
	u.create("trial", "{suspend: true, workers: {targetRef: {name: c}, sidecar: {}}}")
	u.run("pause --all").ends(exitFailed, "tasks paused", "bare has no sidecar", "trial is suspended")
	if !u.get("tasks").Spec.Workers.Paused || u.get("trial").Spec.Workers.Paused {
		t.Error("want only tasks paused")
	}
	u.run("unpause tasks bare").ends(exitOK, "tasks unpaused", "bare unchanged")
	if u.get("tasks").Spec.Workers.Paused {
		t.Error("tasks is still paused")
	}
}

func TestResumeMentionsAPause(t *testing.T) {
	u := newUser(t)
	u.create("tasks", "{suspend: true, workers: {targetRef: {name: worker}, sidecar: {}, paused: true}}")
	u.run("resume tasks").ends(exitOK, "resumed, but its workers are paused", "kubectl workqueue unpause tasks")
}
