package scaling

import (
	"math"
	"strings"
)

// A step is a number of pods, and why.
type step struct {
	pods int32
	why  string
}

func (s step) String() string { return s.why + ": " + countPods(s.pods) }

// steps lead to a decision. Each overrules the one before, and one that changes nothing is left out.
type steps []step

func (s steps) pods() int32 { return s[len(s)-1].pods }

func (s steps) atLeast(floors ...step) steps {
	for _, floor := range floors {
		if floor.pods > s.pods() {
			s = append(s, floor)
		}
	}
	return s
}

func (s steps) atMost(ceilings ...step) steps {
	for _, ceiling := range ceilings {
		if ceiling.pods < s.pods() {
			s = append(s, ceiling)
		}
	}
	return s
}

func (s steps) String() string {
	sentences := make([]string, len(s))
	for i, step := range s {
		sentences[i] = step.String()
	}
	return strings.Join(sentences, "; ")
}

// podsFor rounds up.
func podsFor(amount float64, perPod int64) int32 {
	return int32(min(math.Ceil(amount/float64(perPod)-1e-9), math.MaxInt32))
}
