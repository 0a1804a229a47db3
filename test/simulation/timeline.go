package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A short timeline has the first and the last of the lines that bear on a violation.
const firstLines, lastLines = 15, 35

// A timeline is what happened, in words. It is recorded only when a run is to be explained.
type timeline struct {
	recording bool
	lines     []line
}

type line struct {
	at   time.Duration
	text string
	// message and pod are what it is about, and either may be nil.
	message *message
	pod     *pod
}

func (t *timeline) record(now time.Duration, format string, args []any) {
	l := line{at: now, text: fmt.Sprintf(format, args...)}
	for _, arg := range args {
		switch subject := arg.(type) {
		case *message:
			l.message = subject
		case *pod:
			l.pod = subject
		}
	}
	t.lines = append(t.lines, l)
}

// linesAbout leaves out what happened to other messages in other pods. Either argument may be nil.
func (t *timeline) linesAbout(m *message, p *pod) []line {
	if p == nil && m != nil {
		p = m.lastPod
	}
	lines := slices.DeleteFunc(slices.Clone(t.lines), func(l line) bool {
		isInPod := p != nil && l.pod == p
		return l.message != nil && l.message != m && !isInPod
	})
	if skipped := len(lines) - firstLines - lastLines; skipped > 1 {
		gap := line{at: lines[firstLines].at, text: fmt.Sprintf("(%d more lines)", skipped)}
		lines = slices.Replace(lines, firstLines, firstLines+skipped, gap)
	}
	return lines
}

func formatLines(lines []line) string {
	var b strings.Builder
	for _, l := range lines {
		fmt.Fprintf(&b, "%10.3fs  %s\n", l.at.Seconds(), l.text)
	}
	return b.String()
}
