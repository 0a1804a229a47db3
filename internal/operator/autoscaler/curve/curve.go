// Package curve holds a cumulative count over time, such as the messages that have arrived, in bounded space.
package curve

import (
	"math"
	"slices"
	"sort"
	"time"
)

// A Curve is a count that grows with time, in a straight line between its points.
// Its methods never change it.
type Curve []Point

// A Point is the count at a time, which is in Unix seconds.
type Point struct {
	At    float64
	Count float64
}

// Seconds converts a time to a Point's At.
func Seconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

// Time converts a Point's At to a time.
func Time(seconds float64) time.Time { return time.UnixMilli(int64(seconds * 1000)) }

// Last is the latest point. The curve must not be empty.
func (c Curve) Last() Point { return c[len(c)-1] }

// Growth is the count from the first point to the last. The curve must not be empty.
func (c Curve) Growth() float64 { return c.Last().Count - c[0].Count }

// Plus adds a count that came within so many seconds before at.
func (c Curve) Plus(count, at, within float64) Curve {
	began := at - within
	if len(c) == 0 {
		return Curve{{At: began}, {At: at, Count: count}}
	}
	last := c.Last()
	longer := slices.Clip(c)
	if began > last.At {
		longer = append(longer, Point{At: began, Count: last.Count})
	}
	return append(longer, Point{At: max(at, last.At), Count: last.Count + count})
}

// CountAt is the count at a time.
func (c Curve) CountAt(at float64) float64 {
	i := c.firstAfter(at)
	switch i {
	case 0:
		return c[0].Count
	case len(c):
		return c.Last().Count
	}
	from, to := c[i-1], c[i]
	return from.Count + (to.Count-from.Count)*(at-from.At)/(to.At-from.At)
}

// TimeOf is when a count was reached.
func (c Curve) TimeOf(count float64) float64 {
	i := sort.Search(len(c), func(i int) bool { return c[i].Count >= count })
	switch i {
	case 0:
		return c[0].At
	case len(c):
		return c.Last().At
	}
	from, to := c[i-1], c[i]
	return from.At + (to.At-from.At)*(count-from.Count)/(to.Count-from.Count)
}

// Since is the part from a time on, or nil if the curve does not grow after that.
func (c Curve) Since(at float64) Curve {
	i := c.firstAfter(at)
	switch i {
	case len(c):
		return nil
	case 0:
		return c
	}
	return append(Curve{{At: at, Count: c.CountAt(at)}}, c[i:]...)
}

func (c Curve) firstAfter(at float64) int {
	return sort.Search(len(c), func(i int) bool { return c[i].At > at })
}

// Thinned has at most so many points. It drops those that bend the curve least, so that bursts
// outlast the steady stretches between them. This is the Visvalingam–Whyatt algorithm.
func (c Curve) Thinned(most int) Curve {
	if len(c) <= most {
		return c
	}
	thinned := slices.Clone(c)
	for len(thinned) > most {
		i := thinned.flattest()
		thinned = slices.Delete(thinned, i, i+1)
	}
	return thinned
}

// flattest finds the inner point that makes the smallest triangle with its neighbours.
func (c Curve) flattest() int {
	flattest, smallest := 1, math.Inf(1)
	for i := 1; i < len(c)-1; i++ {
		left, point, right := c[i-1], c[i], c[i+1]
		area := math.Abs((point.At-left.At)*(right.Count-left.Count) - (right.At-left.At)*(point.Count-left.Count))
		if area < smallest {
			flattest = i
			smallest = area
		}
	}
	return flattest
}
