package scaling

import (
	"math"
	"slices"
	"sort"
	"time"
)

// A curve is a count that grows with time, straight between its points. Its methods return a copy.
type curve []point

// A point's time is in Unix seconds.
type point struct{ at, count float64 }

func unix(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

func fromUnix(seconds float64) time.Time { return time.UnixMilli(int64(seconds * 1000)) }

func (c curve) last() point { return c[len(c)-1] }

// plus adds a count that came within so many seconds before at.
func (c curve) plus(count, at, within float64) curve {
	if len(c) == 0 {
		return curve{{at - within, 0}, {at, count}}
	}
	last := c.last()
	if c = slices.Clip(c); at-within > last.at {
		c = append(c, point{at - within, last.count})
	}
	return append(c, point{max(at, last.at), last.count + count})
}

func (c curve) countAt(at float64) float64 {
	i := sort.Search(len(c), func(i int) bool { return c[i].at > at })
	if i == 0 || i == len(c) {
		return c[max(i-1, 0)].count
	}
	return c[i-1].count + (c[i].count-c[i-1].count)*(at-c[i-1].at)/(c[i].at-c[i-1].at)
}

// timeOf is when the count was reached.
func (c curve) timeOf(count float64) float64 {
	i := sort.Search(len(c), func(i int) bool { return c[i].count >= count })
	if i == 0 || i == len(c) {
		return c[max(i-1, 0)].at
	}
	return c[i-1].at + (c[i].at-c[i-1].at)*(count-c[i-1].count)/(c[i].count-c[i-1].count)
}

// since is the part from a time on, or nil if it does not grow after that.
func (c curve) since(at float64) curve {
	i := sort.Search(len(c), func(i int) bool { return c[i].at > at })
	if i == len(c) {
		return nil
	} else if i == 0 {
		return c
	}
	return append(curve{{at, c.countAt(at)}}, c[i:]...)
}

// thinned drops the points that bend it least, so that bursts outlast the steady stretches between them.
func (c curve) thinned(most int) curve {
	if len(c) > most {
		c = slices.Clone(c)
	}
	for len(c) > most {
		flattest, least := 1, math.Inf(1)
		for i := 1; i < len(c)-1; i++ {
			a, b, z := c[i-1], c[i], c[i+1]
			if area := math.Abs((b.at-a.at)*(z.count-a.count) - (z.at-a.at)*(b.count-a.count)); area < least {
				flattest, least = i, area
			}
		}
		c = slices.Delete(c, flattest, flattest+1)
	}
	return c
}
