package forecast

import (
	"math"
	"slices"
)

const (
	// Periods from a minute to a day are learned, with room for jitter and for summer time.
	shortestPeriod = 50
	longestPeriod  = 26 * 3600
	// A burst belongs to a series if it is within periodTolerance of a period from where one should be,
	// or within resumeTolerance after a long pause.
	periodTolerance = 0.2
	resumeTolerance = 0.02
	// clockChange is how far summer time moves a timer.
	clockChange = 3600
	// mostSeries may overlap, such as an hourly batch and a nightly one.
	mostSeries = 3

	// Among other bursts, a series must be as unlikely as mostChance to have come about by chance. Very
	// many chains are tried, so the chance of each link is overstated by chanceMargin.
	mostChance   = 0.002
	chanceMargin = 2
	// Two or three bursts suffice if each lasts at most briefShare of the period for each gap seen, and
	// no other has had over minorShare of their jobs and minorIntensity of their rate, since some periods before the first.
	briefShare        = 0.2
	minorShare        = 0.2
	minorIntensity    = 0.4
	quietBeforeTwo    = 20
	quietBeforeOthers = 2
)

// findSeries takes the longest series first, since parts of it would pass for series too.
func findSeries(bursts []burst) []series {
	var found []series
	rest := slices.Clone(bursts)
	for len(found) < mostSeries {
		longest := longestSeries(rest)
		if longest.bursts == nil {
			break
		}
		found = append(found, longest)
		rest = slices.DeleteFunc(rest, func(b burst) bool { return slices.Contains(longest.bursts, b) })
	}
	return found
}

// longestSeries tries each burst as the last of a series. The result has no bursts if there is none.
func longestSeries(bursts []burst) series {
	var longest series
	for _, last := range slices.Backward(bursts) {
		if slices.Contains(longest.bursts, last) {
			continue
		}
		members := likeliestSeries(bursts, last)
		if members == nil {
			continue
		}
		if s := withResumed(newSeries(members), bursts); len(s.bursts) > len(longest.bursts) {
			longest = s
		}
	}
	return longest
}

// likeliestSeries tries the gap to each earlier burst as the period. It returns nil if none fits.
func likeliestSeries(bursts []burst, last burst) []burst {
	alike := make([]burst, 0, len(bursts))
	for _, b := range bursts {
		if b.isLike(last) {
			alike = append(alike, b)
		}
	}
	lastIndex := slices.Index(alike, last)

	var likeliest []burst
	leastChance := mostChance
	chain := make([]link, 0, len(alike))
	for i := lastIndex - 1; i >= 0; i-- {
		period := last.start - alike[i].start
		if period < shortestPeriod || period > longestPeriod {
			continue
		}
		chain = followBack(append(chain[:0], link{index: lastIndex, chance: 1}, link{index: i, chance: 1}), alike)
		// Only the nearest burst can begin a chain that has no others between its links.
		if i == lastIndex-1 && standOut(burstsOf(chain, alike), bursts) {
			return burstsOf(chain, alike)
		}
		for n, oldest := range chain {
			if oldest.chance < leastChance {
				leastChance = oldest.chance
				likeliest = burstsOf(chain[:n+1], alike)
			}
		}
	}
	return likeliest
}

// burstsOf returns them oldest first.
func burstsOf(chain []link, bursts []burst) []burst {
	members := make([]burst, 0, len(chain))
	for _, l := range slices.Backward(chain) {
		members = append(members, bursts[l.index])
	}
	return members
}

// standOut tells whether some bursts are so brief, and so much larger than the others of their time,
// that they make a series however few they are.
func standOut(members, bursts []burst) bool {
	oldest := members[0]
	gaps := float64(len(members) - 1)
	period := (members[len(members)-1].start - oldest.start) / gaps
	quietSince := oldest.start - quietBeforeOthers*period
	if gaps == 1 {
		quietSince = oldest.start - quietBeforeTwo*period
	}
	return !slices.ContainsFunc(bursts, func(b burst) bool {
		if slices.Contains(members, b) {
			return b.length > period*briefShare*gaps
		}
		isMinor := b.jobs <= oldest.jobs*minorShare || b.intensity() <= oldest.intensity()*minorIntensity
		return b.start > quietSince && !isMinor
	})
}

// A link is a burst's place in a chain that is followed back in time.
type link struct {
	index int
	// chance is how likely bursts that come at random are to fit as well as the chain does up to here.
	chance float64
}

// followBack extends a chain of two bursts with the earlier ones that keep their period.
func followBack(chain []link, bursts []burst) []link {
	newest := chain[0].index
	oldest := chain[1].index
	period := bursts[newest].start - bursts[oldest].start
	periods := 1.0
	var skipped, furthestOff float64
	for oldest > 0 && skipped <= missedBursts {
		due := bursts[oldest].start - (skipped+1)*period
		nearest := oldest - 1
		for nearest > 0 && math.Abs(bursts[nearest-1].start-due) < math.Abs(bursts[nearest].start-due) {
			nearest--
		}
		off := math.Abs(bursts[nearest].start - due)
		if off > periodTolerance*period {
			if len(chain) < provenBursts-1 {
				break // so few cannot tell a missing burst from no series at all
			}
			skipped++
			continue
		}
		oldest = nearest
		periods += skipped + 1
		skipped = 0
		span := bursts[newest].start - bursts[oldest].start
		period = span / periods
		furthestOff = max(furthestOff, off)

		// Each link needed some burst within furthestOff to either side, and a skipped period gave it a further try.
		rate := float64(newest-oldest) / span
		gaps := float64(len(chain))
		eachFits := 2 * (furthestOff + storedPrecision) * rate * periods / gaps
		chain = append(chain, link{index: oldest, chance: math.Pow(eachFits*chanceMargin, gaps-1) * float64(len(bursts))})
	}
	return chain
}

// withResumed adds the bursts that keep a proven series' time exactly, however many periods lie between.
func withResumed(s series, bursts []burst) series {
	if !s.isProven() {
		return s
	}
	tolerance := min(s.late-s.early+longestBin, s.period*resumeTolerance)
	continues := func(b, from burst) bool {
		gap := math.Abs(b.start - from.start)
		off := math.Abs(math.Remainder(gap, s.period))
		// The clocks change in a weekend, which is when many series pause.
		clocksHaveChanged := gap > longestPeriod && math.Abs(off-clockChange) <= tolerance
		return b.isLike(from) && gap > s.period/2 && (off <= tolerance || clocksHaveChanged)
	}
	members := slices.Clone(s.bursts)
	for _, b := range bursts {
		if last := members[len(members)-1]; b.start > last.start && continues(b, last) {
			members = append(members, b)
		}
	}
	for _, b := range slices.Backward(bursts) {
		if b.start < members[0].start && continues(b, members[0]) {
			members = slices.Insert(members, 0, b)
		}
	}
	return newSeries(members)
}
