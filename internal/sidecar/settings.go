package sidecar

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"workqueue.dev/operator/internal/contract"
)

// settingsPeriod is how often the file is read. A node has too few inotify instances for each pod to take one.
const settingsPeriod = 200 * time.Millisecond

// Settings gives those in force, and a channel that is closed when others are. The caller must
// not change them. Until there are good ones, they are paused and have no Version.
func (s *Server) Settings() (settings contract.Settings, superseded <-chan struct{}) {
	s.shared.with(func(p *pod) { settings, superseded = p.policy.Settings, s.superseded })
	return settings, superseded
}

func (s *Server) followSettings(ctx context.Context) {
	for tick := time.Tick(settingsPeriod); ; {
		select {
		case <-tick:
			s.loadSettings()
		case <-ctx.Done():
			return
		}
	}
}

// loadSettings puts the file in force if it is new and good. Otherwise the last good settings stay.
func (s *Server) loadSettings() {
	data, err := os.ReadFile(filepath.Join(s.config.SecretDir, contract.KeySettings))
	// A file that has gone, or is bad, may have held a pause, so the flags count only until there is one.
	if s.hadFile = s.hadFile || !errors.Is(err, fs.ErrNotExist); !s.hadFile && len(s.config.Settings.Queues) > 0 {
		data, err = json.Marshal(s.config.Settings)
	}
	if err == nil && s.loaded != nil && bytes.Equal(data, s.loaded) {
		return
	}
	s.loaded = data
	var next *policy
	if err == nil {
		next, err = parsePolicy(data)
	}
	if err != nil {
		if unusable := fmt.Sprintf("cannot use %s: %v", contract.KeySettings, err); unusable != s.unusable {
			s.shared.with(func(*pod) { s.unusable = unusable })
			s.config.Log.Error("Keeping the last good settings, or taking no work if there are none", "reason", unusable)
		}
		return
	}
	s.shared.with(func(p *pod) {
		p.configure(next)
		close(s.superseded)
		s.unusable, s.superseded = "", make(chan struct{})
	})
	s.config.Log.Info("New settings", "revision", next.Revision, "mode", next.Mode, "prefetch", next.prefetch(), "ackMode", next.AckMode, "paused", next.Paused)
}

func parsePolicy(data []byte) (*policy, error) {
	var settings contract.Settings
	// A later version may give a field another type, and is then still to be named as the cause.
	if err := json.Unmarshal(data, &settings); err != nil && settings.Version <= contract.SettingsVersion {
		return nil, err
	}
	return newPolicy(settings)
}
