// Package plot draws the backlog and the pods of runs of a trace.
package plot

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// The plot's measures, in pixels.
const (
	margin      = 50
	panelWidth  = 700
	panelHeight = 140
	legendRow   = 18
)

var colours = []string{"#0072b2", "#d55e00", "#009e73", "#cc79a7"}

// A Run is one line in each panel.
type Run struct {
	Name                string
	WaitP95, PodSeconds float64
	Interrupted         int
	Timeline            []Moment
}

// A Moment is the state from so many seconds after the start until the next moment.
type Moment struct {
	At            float64
	Backlog, Pods int
}

// SVG draws several runs of one trace.
func SVG(trace string, jobs int, runs []Run) string {
	var b strings.Builder
	top := margin + legendRow*(len(runs)+1)
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" `+
		`font-family="sans-serif" font-size="12">
<rect width="100%%" height="100%%" fill="white"/>
<text x="%[3]d" y="24" font-size="15" font-weight="bold">%[4]s: %[5]d jobs</text>
`, panelWidth+2*margin, top+2*(panelHeight+margin), margin, html.EscapeString(trace), jobs)
	for i, run := range runs {
		fmt.Fprintf(&b, `<text x="%d" y="%d" fill="%s">%s: p95 wait %.1f s, %.0f pod-seconds, %d interrupted</text>`+"\n",
			margin, margin-4+i*legendRow, colours[i%len(colours)], html.EscapeString(run.Name),
			run.WaitP95, run.PodSeconds, run.Interrupted)
	}
	drawPanel(&b, top, "Messages waiting", runs, func(m Moment) int { return m.Backlog })
	drawPanel(&b, top+panelHeight+margin, "Pods", runs, func(m Moment) int { return m.Pods })
	return b.String() + "</svg>\n"
}

func drawPanel(b *strings.Builder, top int, title string, runs []Run, value func(Moment) int) {
	longest, highest := 1.0, 1.0
	for _, run := range runs {
		for _, m := range run.Timeline {
			longest = max(longest, m.At)
			highest = max(highest, float64(value(m)))
		}
	}
	x := func(at float64) float64 { return at / longest * panelWidth }
	y := func(v float64) float64 { return panelHeight - v/highest*panelHeight }

	fmt.Fprintf(b, `<g transform="translate(%d %d)">`+"\n"+`<text y="-10" font-weight="bold">%s</text>`+"\n", margin, top, title)
	for v := 0.0; v <= highest; v += tickStep(highest) {
		fmt.Fprintf(b, `<path d="M0 %.1[1]fH%[2]d" stroke="#ddd"/><text x="-6" y="%.1[1]f" dy="4" text-anchor="end">%.0[3]f</text>`+"\n",
			y(v), panelWidth, v)
	}
	for at := 0.0; at <= longest; at += tickStep(longest) {
		fmt.Fprintf(b, `<text x="%.1f" y="%d" text-anchor="middle">%.0f s</text>`+"\n", x(at), panelHeight+16, at)
	}
	for i, run := range runs {
		fmt.Fprintf(b, `<path fill="none" stroke="%s" stroke-width="1.5" d="M0 %d`, colours[i%len(colours)], panelHeight)
		drawn := 0
		for j, m := range run.Timeline {
			if value(m) != drawn || j == len(run.Timeline)-1 {
				drawn = value(m)
				fmt.Fprintf(b, "H%.0fV%.0f", x(m.At), y(float64(drawn)))
			}
		}
		b.WriteString("\"/>\n")
	}
	b.WriteString("</g>\n")
}

// tickStep is the smallest of 1, 2, 5, 10, 20... that cuts the span into at most six parts.
func tickStep(span float64) float64 {
	for i := 0; ; i++ {
		if step := []float64{1, 2, 5}[i%3] * math.Pow10(i/3); span <= 6*step {
			return step
		}
	}
}
