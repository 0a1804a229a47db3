package sidecar

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/flowcontrol"
)

// settingsPollInterval is how often the file is read. A node has too few inotify instances for each pod to take one.
const settingsPollInterval = 200 * time.Millisecond

// A settingsFile follows the operator's settings in the mounted Secret. While the file is missing or
// invalid the last valid settings stay in force, since they may hold a pause.
type settingsFile struct {
	path  string
	apply func(*flowcontrol.Settings)
	log   *slog.Logger
	// content is the file as it was last read.
	content []byte

	mu sync.Mutex
	// unusable is why the file is not in force, or "".
	unusable string
	// changed is closed and replaced when new settings have been applied.
	changed chan struct{}
}

func newSettingsFile(secretDir string, apply func(*flowcontrol.Settings), log *slog.Logger) *settingsFile {
	return &settingsFile{
		path:    filepath.Join(secretDir, contract.KeySettings),
		apply:   apply,
		log:     log,
		changed: make(chan struct{}),
	}
}

func (f *settingsFile) follow(ctx context.Context) {
	ticks := time.Tick(settingsPollInterval)
	for {
		select {
		case <-ticks:
			f.load()
		case <-ctx.Done():
			return
		}
	}
}

// load applies the file if it is new and valid.
func (f *settingsFile) load() {
	content, err := os.ReadFile(f.path)
	isUnchanged := err == nil && f.content != nil && bytes.Equal(content, f.content)
	if isUnchanged {
		return
	}
	f.content = content
	var settings *flowcontrol.Settings
	if err == nil {
		settings, err = parseSettings(content)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil {
		unusable := fmt.Sprintf("cannot use %s: %v", contract.KeySettings, err)
		if unusable != f.unusable {
			f.log.Error("Keeping the last good settings, or taking no work if there are none", "reason", unusable)
		}
		f.unusable = unusable
		return
	}
	f.apply(settings)
	f.unusable = ""
	close(f.changed)
	f.changed = make(chan struct{})
	f.log.Info("New settings", "revision", settings.Revision, "mode", settings.Mode,
		"prefetch", settings.ConsumerPrefetch(), "ackMode", settings.AckMode, "paused", settings.Paused)
}

func parseSettings(content []byte) (*flowcontrol.Settings, error) {
	var settings contract.Settings
	err := json.Unmarshal(content, &settings)
	// A later version may give a field another type, and its version is then the cause to name.
	if err != nil && settings.Version <= contract.SettingsVersion {
		return nil, err
	}
	return flowcontrol.NewSettings(settings)
}

func (f *settingsFile) problem() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.unusable
}

func (f *settingsFile) nextChange() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.changed
}
