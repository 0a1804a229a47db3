package trace

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestAWrittenTraceReadsBackAndHasNoFormula(t *testing.T) {
	jobs := []Job{{Takes: time.Second}, {At: time.Minute, Queue: `=SUM(1,"2")`, Rejects: 2}}
	var text strings.Builder
	if err := Write(&text, jobs); err != nil {
		t.Fatal(err)
	}
	got, err := parse(text.String())
	if err != nil || !slices.Equal(got, jobs) || strings.Contains(text.String(), `,"=`) {
		t.Errorf("got %+v and %v from:\n%s", got, err, text.String())
	}
}
