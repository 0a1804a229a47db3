package server

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/joblog"
)

// An idleSidecar never drains.
type idleSidecar struct{}

func (idleSidecar) Report() contract.Report     { return contract.Report{} }
func (idleSidecar) RunningJobs() []contract.Job { return nil }
func (idleSidecar) Draining() <-chan struct{}   { return nil }
func (idleSidecar) Drained() <-chan struct{}    { return nil }

func TestTheHookReturnsAfterTenSecondsIfNoDrainHasBegun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, answer := time.Now(), httptest.NewRecorder()
		New(idleSidecar{}, joblog.New(), "team/a", t.TempDir()).http.Handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, contract.DrainedPath, nil))
		if took := time.Since(began); took != 10*time.Second || answer.Body.String() != "not draining\n" {
			t.Errorf("the hook returned %q after %s", answer.Body, took)
		}
	})
}
