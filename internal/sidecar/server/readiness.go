package server

import (
	"fmt"
	"net/http"
)

// readinessProbe is how the rollout guard holds a rollout. The kubelet calls it, so it needs no token.
type readinessProbe struct{ sidecar Sidecar }

func (p readinessProbe) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	if p.sidecar.Report().HoldsRollout {
		http.Error(w, "the rollout guard holds this revision; see kubectl workqueue why", http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ready")
}
