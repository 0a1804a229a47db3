package topology

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A policyStore stands for the broker's policies, by name.
type policyStore map[string]Policy

func member(namespace, queue string, ttl int) Member {
	m := Member{Namespace: namespace, Queue: queue}
	if ttl > 0 {
		m.Policy = Policy{ApplyTo: "quorum_queues", Priority: 1, Definition: Settings{keyTTL: Int(int64(ttl))}}
	}
	return m
}

// share makes the writes, calls any checks after each, and counts them.
func (s policyStore) share(members []Member, checks ...func()) (Sharing, int) {
	sharing := Share(slices.Collect(maps.Values(s)), members)
	changes := slices.Concat(sharing.Joins, sharing.Leaves)
	for _, change := range changes {
		if s[change.Policy.Name] = change.Policy; change.Policy.Pattern == "" {
			delete(s, change.Policy.Name)
		}
		for _, check := range checks {
			check()
		}
	}
	return sharing, len(changes)
}

// matching names the policies that match each queue, going by the patterns as a broker does.
func (s policyStore) matching(queues ...string) map[string][]string {
	names := map[string][]string{}
	for name, policy := range s {
		pattern := regexp.MustCompile(policy.Pattern)
		for _, queue := range queues {
			if pattern.MatchString(queue) {
				names[queue] = append(names[queue], name)
			}
		}
	}
	return names
}

func TestEqualSettingsShareAPolicyWithinANamespace(t *testing.T) {
	s := policyStore{}
	sharing, writes := s.share([]Member{member("x", "a", 1), member("x", "b", 1), member("x", "c", 2), member("y", "d", 1), member("x", "e", 0)})
	same(t, "writes", writes, 3)
	same(t, "pattern", s[sharing.PolicyOf["a"]].Pattern, "^(?:a|b)$")
}

func TestAPatternMatchesItsNamesAndNoOthers(t *testing.T) {
	for name, lookalike := range map[string]string{
		"a.b": "axb", "a|b": "a", ".*": "anything", `a\`: "a", `\d`: "1", "(a": "a", "a)$": "a", "^(?:a": "a", "[ab]": "a", "a b": "a bc", "é+": "éé",
	} {
		s := policyStore{}
		sharing, _ := s.share([]Member{member("x", name, 1)})
		s.share([]Member{member("x", "later", 1)}) // it has to read the name back
		same(t, name, s.matching(name, lookalike), map[string][]string{name: {sharing.PolicyOf[name]}})
	}
}

func TestAnEditedPolicyIsRepairedAndOthersAreLeftAlone(t *testing.T) {
	for name, edit := range map[string]func(*Policy){
		"pattern":    func(p *Policy) { p.Pattern = ".*" },
		"priority":   func(p *Policy) { p.Priority = 9 },
		"apply-to":   func(p *Policy) { p.ApplyTo = "exchanges" },
		"definition": func(p *Policy) { p.Definition = Settings{keyExpires: "1"} },
	} {
		s, members := policyStore{"workqueue.theirs": {Name: "workqueue.theirs", Pattern: "^(?:a)$"}}, []Member{member("x", "a", 1), member("x", "b", 1)}
		sharing, _ := s.share(members)
		before, edited := maps.Clone(s), s[sharing.PolicyOf["a"]]
		edit(&edited)
		s[edited.Name] = edited
		s.share(members)
		same(t, name, s, before)
		same(t, name+": policies", len(s), 2)
	}
}

func TestAThousandQueuesTakeAFewPoliciesAndOneMoreTakesOneWrite(t *testing.T) {
	var members []Member
	for n := range 1001 {
		members = append(members, member("x", fmt.Sprintf("thumbnails.large.%04d", n), 1))
	}
	s := policyStore{}
	_, writes := s.share(members[:1000])
	same(t, "writes for all", writes, 3)
	_, writes = s.share(members)
	same(t, "writes for one more", writes, 1)
}

func TestNoQueueIsEverWithoutItsPolicyThroughRandomChanges(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var queues []string
	for n := range 90 {
		queues = append(queues, fmt.Sprint(n, strings.Repeat(`.|\`, 30+random.IntN(45))))
	}
	s, wanted, sharded := policyStore{}, map[string]Member{}, false
	for round := range 40 {
		before := s.matching(queues...)
		var members []Member
		for _, queue := range queues {
			if random.IntN(4) == 0 { // the others are retained, or have no change due
				wanted[queue] = member([]string{"x", "x", "x", "y"}[random.IntN(4)], queue, []int{0, 1, 1, 1, 1, 2}[random.IntN(6)])
				members = append(members, wanted[queue])
			}
		}
		sharing, _ := s.share(members, func() {
			now := s.matching(queues...)
			for queue := range before {
				if len(now[queue]) == 0 && wanted[queue].Policy.Definition != nil {
					t.Fatalf("round %d: %.9q was left without a policy", round, queue)
				}
			}
		})
		after := s.matching(queues...)
		for queue, m := range wanted {
			if len(after[queue]) != len(m.Policy.Definition) {
				t.Fatalf("round %d: %.9q is in %v, but wants %v", round, queue, after[queue], m.Policy)
			}
			for _, name := range after[queue] {
				if named, ok := sharing.PolicyOf[queue]; ok && named != name || !maps.Equal(s[name].Definition, m.Policy.Definition) ||
					!strings.HasPrefix(name, "workqueue."+m.Namespace+".") || len(s[name].Pattern) > maxPatternBytes {
					t.Fatalf("round %d: %.9q in %s wants %v, but is in %s with %v", round, queue, m.Namespace, m.Policy, name, s[name].Definition)
				}
				sharded = sharded || !strings.HasSuffix(name, ".0")
			}
		}
		if _, writes := s.share(slices.Collect(maps.Values(wanted))); writes != 0 {
			t.Fatalf("round %d: %d writes with nothing to change", round, writes)
		}
	}
	if !sharded {
		t.Error("no policy ever filled up")
	}
}
