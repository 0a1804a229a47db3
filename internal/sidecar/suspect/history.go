package suspect

import (
	"math/bits"
	"slices"
)

const (
	// historyLength is how many messages a history remembers, one in each bit.
	historyLength = 64
	// minSample keeps one other poison message, in a pod that has seen little else, from looking like a
	// worker whose every job goes wrong.
	minSample = 10
	// Two poison messages may take turns to go wrong. When suspectsForOutage do, with no success between, they
	// are more likely left over from one outage, and have met the next.
	suspectsForOutage = 3
)

// A history is how a queue's latest messages have fared. A message that keeps going wrong is in it only
// once, so that one poison message does not look like many.
type history struct {
	// wentWrong has the latest message in its lowest bit. entries counts all that were ever added.
	wentWrong uint64
	entries   int
	successes int
	// mishapsInARow are those since the last success, and lastMishap is the fingerprint of the latest.
	mishapsInARow int
	lastMishap    uint64
	// inARow has the first few different messages that have gone wrong since the last success, known ones too.
	inARow []uint64
}

func (h *history) addSuccess() {
	h.addEarlierSuccess()
	h.successes++
	h.endRow()
}

// addEarlierSuccess is for one that another pod's evidence implies.
func (h *history) addEarlierSuccess() {
	h.wentWrong <<= 1
	h.entries++
}

// endRow forgets which messages have gone wrong since the last success.
func (h *history) endRow() {
	h.mishapsInARow = 0
	h.inARow = h.inARow[:0]
}

func (h *history) endsInSuccess() bool { return h.successes > 0 && len(h.inARow) == 0 }

// noteInARow is for every mishap that is one message's alone.
func (h *history) noteInARow(fingerprint uint64) {
	if len(h.inARow) < suspectsForOutage && !slices.Contains(h.inARow, fingerprint) {
		h.inARow = append(h.inARow, fingerprint)
	}
}

// addMishap returns the entry's place, which counts from 1.
func (h *history) addMishap(fingerprint uint64) (place int) {
	h.mishapsInARow++
	h.lastMishap = fingerprint
	return h.addEarlierMishap()
}

// addEarlierMishap is for one that successes have followed.
func (h *history) addEarlierMishap() (place int) {
	h.wentWrong = h.wentWrong<<1 | 1
	h.entries++
	return h.entries
}

// othersGoWrong reports whether some other message has gone wrong since the last success.
func (h *history) othersGoWrong(fingerprint uint64) bool {
	if len(h.inARow) >= suspectsForOutage {
		return true
	}
	return h.mishapsInARow > 1 || (h.mishapsInARow == 1 && h.lastMishap != fingerprint)
}

// mishapShare is the share of the messages that went wrong, leaving out the one at this place.
func (h *history) mishapShare(except int) float64 {
	mishaps := bits.OnesCount64(h.wentWrong)
	messages := min(h.entries, historyLength)
	if except > 0 && h.entries-except < historyLength {
		mishaps--
		messages--
	}
	return float64(mishaps) / float64(max(messages, minSample))
}
