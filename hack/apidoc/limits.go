package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// limits gives a field's default and its bounds.
func limits(name string, field schema) []string {
	var notes []string
	note := func(format string, args ...any) {
		notes = append(notes, "`"+name+"` "+fmt.Sprintf(format, args...))
	}
	if field.Default != nil {
		notes = append(notes, "Default: "+literal(*field.Default)+".")
	}
	switch {
	case field.Minimum != nil && field.Maximum != nil:
		note("must be from %.0f to %.0f.", *field.Minimum, *field.Maximum)
	case field.Minimum != nil:
		note("must be at least %.0f.", *field.Minimum)
	case field.Maximum != nil:
		note("must be at most %.0f.", *field.Maximum)
	}
	hasTighterLimit := isDuration(field) || hasRuleSaying(field, " bytes")
	if field.MaxLength != nil && !hasTighterLimit {
		note("must have at most %d characters.", *field.MaxLength)
	}
	if most := cmp.Or(field.MaxItems, field.MaxProperties); most != nil {
		note("must have at most %d entries.", *most)
	}
	return notes
}

func isDuration(field schema) bool { return hasRuleSaying(field, "must be a duration") }

func hasRuleSaying(field schema, words string) bool {
	return slices.ContainsFunc(field.XValidations, func(v validation) bool { return strings.Contains(v.Message, words) })
}
