package plugin

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func readBodies(t testing.TB, stdin io.Reader) []string {
	input := &publishInput{}
	input.start(t.Context(), nil, stdin)
	var bodies []string
	for message := range input.messages {
		bodies = append(bodies, string(message.Body))
	}
	if input.err != nil {
		t.Fatal(input.err)
	}
	return bodies
}

func TestLinesThatArriveInPiecesAreReadWhole(t *testing.T) {
	want := []string{"first", strings.Repeat("long", 5000), "a", "last"}
	text := strings.Join(want, "\r\n\n")
	for _, stdin := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
		if got := readBodies(t, stdin); !slices.Equal(got, want) {
			t.Errorf("got %.20q, want %.20q", got, want)
		}
	}
}

// The throughput should be the same for each size.
func BenchmarkReadingOneLongLine(b *testing.B) {
	for _, megabytes := range []int{4, 16} {
		b.Run(fmt.Sprintf("%dMB", megabytes), func(b *testing.B) {
			line := strings.Repeat("x", megabytes<<20)
			b.SetBytes(int64(len(line)))
			for b.Loop() {
				readBodies(b, strings.NewReader(line))
			}
		})
	}
}
