package main

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

var durationRule = regexp.MustCompile(`^must be a duration from (\S+ to \w+).*`)

func limits(field schema) []string {
	var notes []string
	if field.Default != nil {
		notes = append(notes, "Default: "+literal(*field.Default)+".")
	}
	switch {
	case field.Minimum != nil && field.Maximum != nil:
		notes = append(notes, fmt.Sprintf("%.0f to %.0f.", *field.Minimum, *field.Maximum))
	case field.Minimum != nil:
		notes = append(notes, fmt.Sprintf("At least %.0f.", *field.Minimum))
	case field.Maximum != nil:
		notes = append(notes, fmt.Sprintf("At most %.0f.", *field.Maximum))
	}
	// A rule on the bytes or on a duration's range is the tighter limit.
	if rules := ruleText(field); field.MaxLength != nil && !strings.Contains(rules, " bytes") && !durationRule.MatchString(rules) {
		notes = append(notes, fmt.Sprintf("At most %d characters.", *field.MaxLength))
	}
	if most := cmp.Or(field.MaxItems, field.MaxProperties); most != nil {
		notes = append(notes, fmt.Sprintf("At most %d entries.", *most))
	}
	return notes
}

func ruleText(field schema) (text string) {
	for _, rule := range field.XValidations {
		text += rule.Message + "\n"
	}
	return text
}

// rulesOn gives a field's own rules, and those of its object that name it.
func rulesOn(name string, object schema) (sentences []string) {
	if field := element(object.Properties[name]); len(field.Properties) == 0 {
		for _, rule := range field.XValidations {
			sentences = append(sentences, brief(rule.Message))
		}
	}
	for _, rule := range object.XValidations {
		if rule.FieldPath == "."+name {
			sentences = append(sentences, brief(rule.Message))
		}
	}
	return sentences
}

// printRules lists the object's rules that belong to no one row.
func printRules(object schema) {
	for _, rule := range object.XValidations {
		if _, hasRow := object.Properties[strings.TrimPrefix(rule.FieldPath, ".")]; !hasRow {
			fmt.Printf("\n%s\n", sentence(rule.Message))
		}
	}
}

// brief leaves out the advice after the semicolon, which a refusal shows when it is needed.
func brief(message string) string {
	text, _, _ := strings.Cut(message, "; ")
	return sentence(strings.TrimPrefix(durationRule.ReplaceAllString(text, "$1"), "must have "))
}

func sentence(text string) string {
	text = strings.ReplaceAll(prose(text)+".", "amq..", "`amq.`.")
	if first, _, _ := strings.Cut(text, " "); strings.ContainsAny(first, ".-") || first != strings.ToLower(first) {
		return text // it begins with a name
	}
	return strings.ToUpper(text[:1]) + text[1:]
}
