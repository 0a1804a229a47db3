package plugin

import (
	"strings"
	"testing"
)

func TestOnlyAnEmptyQueueGetsTheLowestBar(t *testing.T) {
	var samples []int64
	for _, sample := range append(make([]int64, 50), 1, unknownBacklog, 500, 1000) {
		samples = appendSample(samples, sample)
	}
	if got, want := sparkline(samples), strings.Repeat("▁", sparklineWidth-4)+"▂·▅█"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAFrameNeitherWrapsNorScrolls(t *testing.T) {
	if got, want := redraw("▁▂▃▄▅▆▇█▁▂▃▄▅\nb\nc\nd\n", 12, 4), "\x1b[H▁▂▃▄▅▆▇█▁▂▃\x1b[K\nb\x1b[K\nand 2 more\x1b[K\n\x1b[J"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
