package plugin

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/duration"
)

// say writes one line. All text from the cluster or the broker goes through it or through table.
func say(w io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintln(w, inert(fmt.Sprintf(format, args...)))
}

// inert spells out whatever a terminal would act on: controls, direction overrides and stray bytes.
func inert(text string) string {
	var shown strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if strconv.IsGraphic(r) && r != utf8.RuneError {
			shown.WriteRune(r)
		} else {
			quoted := strconv.Quote(text[:size])
			shown.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return shown.String()
}

// table aligns its columns as kubectl does.
func table(w io.Writer, rows [][]string) {
	aligned := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = inert(cell)
		}
		_, _ = fmt.Fprintln(aligned, strings.Join(cells, "\t"))
	}
	_ = aligned.Flush()
}

// count shows an unknown count as such, and never as 0.
func count[N int32 | int64](n *N) string {
	if n == nil {
		return "-"
	}
	return strconv.FormatInt(int64(*n), 10)
}

func plural[N int | int32 | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func ago(then, now time.Time) string { return duration.HumanDuration(max(now.Sub(then), 0)) + " ago" }
