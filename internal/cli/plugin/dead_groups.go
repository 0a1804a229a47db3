package plugin

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	groupKeys = "reason, routing-key, queue or header:NAME"
	// maxGroups bounds the memory for a key, such as an id, that few messages share.
	maxGroups = 1000
)

// A grouping counts dead messages by a key.
type grouping struct {
	title  string
	keyOf  func(shownMessage) (key string, has bool)
	groups map[groupKey]*group
}

type groupKey struct {
	Value string `json:"value"`
	// Absent is for the messages without the header, and Other for those beyond maxGroups.
	Absent bool `json:"absent,omitempty"`
	Other  bool `json:"other,omitempty"`
}

type group struct {
	groupKey
	Count          int `json:"count"`
	oldest, newest time.Time
}

func (g *grouping) set(key string) error {
	g.title, g.groups = strings.ToUpper(key), map[groupKey]*group{}
	switch header, isHeader := strings.CutPrefix(key, "header:"); {
	case key == "reason":
		g.keyOf = func(m shownMessage) (string, bool) { return string(m.Failure.Reason), true }
	case key == "routing-key":
		g.keyOf = func(m shownMessage) (string, bool) { return m.Failure.Origin.RoutingKey, true }
	case key == "queue":
		g.keyOf = func(m shownMessage) (string, bool) { return m.queue, true }
	case isHeader && header != "":
		g.title = strings.ToUpper(header)
		g.keyOf = func(m shownMessage) (string, bool) {
			value, has := m.Headers[header]
			return strings.Clone(shorten(headerText(value))), has
		}
	default:
		return errors.New("give " + groupKeys)
	}
	return nil
}

func (g *grouping) add(m shownMessage) {
	key := groupKey{Absent: true}
	if value, has := g.keyOf(m); has {
		key = groupKey{Value: value}
	}
	if g.groups[key] == nil && len(g.groups) >= maxGroups {
		key = groupKey{Other: true}
	}
	if g.groups[key] == nil {
		g.groups[key] = &group{groupKey: key}
	}
	in, at := g.groups[key], m.Failure.Time
	if in.Count++; !at.IsZero() && (in.oldest.IsZero() || at.Before(in.oldest)) {
		in.oldest = at
	}
	if at.After(in.newest) {
		in.newest = at
	}
}

func (s *sitting) showGroups(ctx context.Context, g *grouping, asJSON bool) error {
	if _, err := s.look(ctx, 0, g.add); err != nil {
		return err
	}
	largestFirst := slices.SortedFunc(maps.Values(g.groups), func(a, b *group) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.label(), b.label()))
	})
	rows, now := [][]string{{"COUNT", "OLDEST", "NEWEST", g.title}}, time.Now()
	age := func(at time.Time) string {
		if at.IsZero() {
			return "-"
		}
		return ago(at, now)
	}
	for _, each := range largestFirst {
		if !asJSON {
			rows = append(rows, []string{strconv.Itoa(each.Count), age(each.oldest), age(each.newest), each.label()})
		} else if err := writeJSONLine(s.p.Out, each); err != nil {
			return err
		}
	}
	if len(largestFirst) == 0 {
		s.sayNone()
	} else if !asJSON {
		table(s.p.Out, rows)
	}
	return nil
}

func (k groupKey) label() string {
	switch {
	case k.Absent:
		return "<none>"
	case k.Other:
		return "<other values>"
	}
	return cmp.Or(k.Value, `""`)
}
