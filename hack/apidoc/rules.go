package main

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type validation = apiextensions.ValidationRule

// durationHelp is the end of a duration's message. The page says how to write a duration once, at its top.
var durationHelp = regexp.MustCompile(`, such as \S+ \(the units are .*\)$`)

// quoteLiterals marks the dots that would otherwise be read as the end of a sentence.
var quoteLiterals = strings.NewReplacer(" amq.", " `amq.`", "- and .", "`-` and `.`")

// A rule is a validation, and the field that the API server names when it refuses a value.
type rule struct {
	validation
	path string
	// isForEntries is true if the field is a list, and the rule is about each of its entries.
	isForEntries bool
}

type rules []rule

// collectRules returns the rules of a field and of all that is below it.
func collectRules(path string, field schema) rules {
	var found rules
	for _, name := range slices.Sorted(maps.Keys(field.Properties)) {
		found = append(found, collectRules(strings.TrimPrefix(path+"."+name, "."), field.Properties[name])...)
	}
	if field.Items != nil {
		for _, r := range collectRules(path, element(field)) {
			r.isForEntries = r.isForEntries || r.path == path
			found = append(found, r)
		}
	}
	for _, v := range field.XValidations {
		found = append(found, rule{validation: v, path: strings.TrimPrefix(path+v.FieldPath, ".")})
	}
	return found
}

// about returns the sentences for a field's row. If the fields below it have no rows, their rules are included.
func (all rules) about(path string, includeBelow bool) []string {
	parent := path[:strings.LastIndex(path, ".")+1]
	var sentences []string
	for _, r := range all {
		isBelow := strings.HasPrefix(r.path, path+".")
		if r.path == path || isBelow && includeBelow {
			sentences = append(sentences, r.sentence(strings.TrimPrefix(r.path, parent)))
		}
	}
	return sentences
}

// sentence makes a whole sentence of a message. The API server prints a message after the field's
// name, so many have no subject, and some say what is wrong instead of what is right.
func (r rule) sentence(name string) string {
	subject := "`" + name + "`"
	if r.isForEntries {
		subject = "Each entry of " + subject
	}
	text := prose(durationHelp.ReplaceAllString(r.Message, ""))
	text = quoteLiterals.Replace(text) + "."
	firstWord, _, _ := strings.Cut(text, " ")
	isDuplicate := r.Reason != nil && *r.Reason == apiextensions.FieldValueDuplicate
	startsWithName := strings.Contains(firstWord, ".") || firstWord != strings.ToLower(firstWord)

	switch {
	case slices.Contains([]string{"must", "cannot", "needs"}, firstWord):
		return subject + " " + text
	case firstWord == "is":
		return subject + " is refused if it " + text
	case isDuplicate:
		return subject + " is refused if " + text
	case firstWord == "set" && r.isForEntries:
		return "In each entry, " + text
	case startsWithName || strings.HasPrefix(firstWord, "x-") || firstWord == name:
		return "`" + firstWord + "`" + strings.TrimPrefix(text, firstWord)
	}
	return strings.ToUpper(text[:1]) + text[1:]
}
