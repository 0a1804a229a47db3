package plugin

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	groupByKeys = "reason, error, pod, routing-key, queue or header:NAME"
	// maxGroups bounds the memory for a key that few messages share, such as an id.
	maxGroups = 1000
)

// A grouping counts dead-lettered messages by the key of --group-by.
type grouping struct {
	columnTitle string
	valueOf     func(deadMessage) (value string, ok bool)
	groups      map[groupKey]*group
}

// A groupKey is a value, or one of the two groups that have none.
type groupKey struct {
	Value string `json:"value"`
	// Absent is for the messages that lack the header, the error or the pod.
	Absent bool `json:"absent,omitempty"`
	// Other is for the values beyond maxGroups.
	Other bool `json:"other,omitempty"`
}

type group struct {
	groupKey     // Its fields are part of the group's JSON.
	Count    int `json:"count"`

	// These are zero if no message of the group says when it failed.
	oldest time.Time
	newest time.Time
}

func (g *grouping) isSet() bool { return g.valueOf != nil }

func (g *grouping) setKey(key string) error {
	g.groups = map[groupKey]*group{}
	g.columnTitle = strings.ToUpper(key)
	header, isHeader := strings.CutPrefix(key, "header:")
	switch {
	case key == "reason":
		g.valueOf = func(m deadMessage) (string, bool) { return string(m.Failure.Reason), true }
	case key == "error":
		g.valueOf = func(m deadMessage) (string, bool) { return presentValue(m.Failure.Cause.Error) }
	case key == "pod":
		g.valueOf = func(m deadMessage) (string, bool) { return presentValue(m.Failure.Cause.Pod) }
	case key == "routing-key":
		g.valueOf = func(m deadMessage) (string, bool) { return m.Failure.Origin.RoutingKey, true }
	case key == "queue":
		g.valueOf = func(m deadMessage) (string, bool) { return m.workQueue, true }
	case isHeader && header != "":
		g.columnTitle = strings.ToUpper(header)
		g.valueOf = func(m deadMessage) (string, bool) {
			value, ok := m.Headers[header]
			// The clone lets the rest of the message be freed.
			return strings.Clone(truncateValue(headerText(value))), ok
		}
	default:
		return errors.New("give " + groupByKeys)
	}
	return nil
}

// presentValue takes an empty value for an absent one.
func presentValue(value string) (_ string, ok bool) {
	return strings.Clone(cutMiddle(value, maxValueShown)), value != ""
}

func (g *grouping) add(m deadMessage) {
	key := groupKey{Absent: true}
	if value, ok := g.valueOf(m); ok {
		key = groupKey{Value: value}
	}
	if g.groups[key] == nil && len(g.groups) >= maxGroups {
		key = groupKey{Other: true}
	}
	if g.groups[key] == nil {
		g.groups[key] = &group{groupKey: key}
	}
	g.groups[key].add(m.Failure.Time)
}

func (g *grouping) largestFirst() []*group {
	return slices.SortedFunc(maps.Values(g.groups), func(a, b *group) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.label(), b.label()))
	})
}

func (g *grouping) writeJSON(w io.Writer) error {
	for _, group := range g.largestFirst() {
		if err := writeJSONLine(w, group); err != nil {
			return err
		}
	}
	return nil
}

func (g *grouping) printTable(w io.Writer, now time.Time) {
	age := func(t time.Time) string {
		if t.IsZero() {
			return unknownValue
		}
		return formatAge(t, now)
	}
	rows := [][]string{{"COUNT", "OLDEST", "NEWEST", g.columnTitle}}
	for _, group := range g.largestFirst() {
		rows = append(rows, []string{strconv.Itoa(group.Count), age(group.oldest), age(group.newest), shorten(group.label())})
	}
	printTable(w, rows)
}

func (g *group) add(failedAt time.Time) {
	g.Count++
	if failedAt.IsZero() {
		return
	}
	if g.oldest.IsZero() || failedAt.Before(g.oldest) {
		g.oldest = failedAt
	}
	if failedAt.After(g.newest) {
		g.newest = failedAt
	}
}

func (g *group) label() string {
	switch {
	case g.Absent:
		return "<none>"
	case g.Other:
		return "<other values>"
	case g.Value == "":
		return `""`
	default:
		return g.Value
	}
}
