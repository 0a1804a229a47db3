//go:build unix

package sidecartest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/test/await"
)

// SetSettings writes the settings file, with defaults for what is unset, and gives its revision.
func (p *Pod) SetSettings(s contract.Settings) string {
	p.t.Helper()
	s.Version, s.Revision = cmp.Or(s.Version, contract.SettingsVersion), rand.Text()
	s.Mode, s.AckMode = cmp.Or(s.Mode, contract.Enforce), cmp.Or(s.AckMode, contract.AckManual)
	data, err := json.Marshal(s)
	p.must(err)
	p.SetSecret(contract.KeySettings, string(data))
	return s.Revision
}

// Configure gives a running sidecar new settings, and waits until they are in force.
func (p *Pod) Configure(s contract.Settings) {
	p.t.Helper()
	revision := p.SetSettings(s)
	p.AwaitReport(func(r contract.Report) bool { return r.Revision == revision })
}

// Report is the first of a new stream.
func (p *Pod) Report() (r contract.Report) {
	p.t.Helper()
	response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d%s", p.DrainPort, contract.ReportsPath))
	p.must(err)
	defer response.Body.Close()
	p.must(json.NewDecoder(response.Body).Decode(&r))
	return r
}

// AwaitReport waits for a report that is as wanted.
func (p *Pod) AwaitReport(wanted func(contract.Report) bool) (r contract.Report) {
	p.t.Helper()
	await.Until(p.t, Patience, func() error {
		if r = p.Report(); !wanted(r) {
			return fmt.Errorf("the report is %+v", r)
		}
		return nil
	})
	return r
}
