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

func (s policyStore) list() []Policy { return slices.Collect(maps.Values(s)) }

// share makes the writes, calls any checks after each, and counts them.
func (s policyStore) share(members []Member, checks ...func()) (policyNames map[string]string, writes int) {
	sharing := Share(s.list(), members, "4.3.5")
	s.carryOut(sharing, func(PolicyChange) bool {
		for _, check := range checks {
			check()
		}
		writes++
		return true
	})
	for _, check := range checks {
		check()
	}
	return sharing.PolicyNames(), writes
}

// carryOut makes those of a sharing's writes that are accepted.
func (s policyStore) carryOut(sharing *Sharing, accepts func(PolicyChange) bool) {
	for _, step := range []func() []PolicyChange{sharing.Joins, sharing.Leaves} {
		for _, change := range step() {
			if !accepts(change) {
				continue
			}
			sharing.Record(change)
			s[change.Policy.Name] = change.Policy
			if change.Policy.Pattern == "" {
				delete(s, change.Policy.Name)
			}
		}
	}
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
	policyOf, writes := s.share([]Member{member("x", "a", 1), member("x", "b", 1), member("x", "c", 2), member("y", "d", 1), member("x", "e", 0)})
	same(t, "writes", writes, 3)
	same(t, "pattern", s[policyOf["a"]].Pattern, "^(?:a|b)$")
}

func TestAPatternMatchesItsNamesAndNoOthers(t *testing.T) {
	for name, lookalike := range map[string]string{
		"a.b": "axb", "a|b": "a", ".*": "anything", `a\`: "a", `\d`: "1", "(a": "a", "a)$": "a", "^(?:a": "a", "[ab]": "a", "a b": "a bc", "é+": "éé",
	} {
		s := policyStore{}
		policyOf, _ := s.share([]Member{member("x", name, 1)})
		s.share([]Member{member("x", "later", 1)}) // it has to read the name back
		same(t, name, s.matching(name, lookalike), map[string][]string{name: {policyOf[name]}})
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
		policyOf, _ := s.share(members)
		before, edited := maps.Clone(s), s[policyOf["a"]]
		edit(&edited)
		s[edited.Name] = edited
		s.share(members)
		same(t, name, s, before)
		same(t, name+": policies", len(s), 2)
	}
}

func TestAThousandQueuesFillTheirPoliciesAndOneMoreTakesOneWrite(t *testing.T) {
	var members []Member
	for n := range 1001 {
		members = append(members, member("x", fmt.Sprintf("thumbnails.large.%04d", n), 1))
	}
	s := policyStore{}
	_, writes := s.share(members[:1000])
	// With its escapes and separator a name takes 24 bytes, so 42 fit in a pattern.
	same(t, "writes for all", writes, 24)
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
		policyOf, _ := s.share(members, func() {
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
				if named, ok := policyOf[queue]; ok && named != name || !maps.Equal(s[name].Definition, m.Policy.Definition) ||
					!strings.HasPrefix(name, "workqueue."+m.Namespace+".") || len(s[name].Pattern) > 1024 {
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

func TestAPatternIsFilledToItsLastByteAndNoFurther(t *testing.T) {
	for lastName, policies := range map[int]int{96: 1, 97: 2} {
		s := policyStore{}
		s.share([]Member{
			member("x", strings.Repeat(".", 230), 1), member("x", strings.Repeat("+", 230), 1), member("x", strings.Repeat("a", lastName), 1),
		})
		same(t, "policies", len(s), policies)
		for name, policy := range s {
			if policies == 1 && len(policy.Pattern) != 1024 {
				t.Errorf("%s has a pattern of %d bytes, want 1024", name, len(policy.Pattern))
			}
		}
	}
}

// withLongPattern has 200 queues in one policy, as an older broker allowed.
func withLongPattern() (policyStore, []string) {
	var queues []string
	for n := range 200 {
		queues = append(queues, fmt.Sprintf("thumbnails-large-%03d", n))
	}
	first := member("x", queues[0], 1)
	long := first.Policy
	long.Name = first.family() + "0"
	long.Pattern = pattern(queues)
	return policyStore{long.Name: long}, queues
}

func TestALongPatternIsSplitWithNoGapWhicheverWritesFail(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		s, queues := withLongPattern()
		// Of the queues, one stays, one gets other settings and one needs none. The rest are retained.
		members := []Member{member("x", queues[0], 1), member("x", queues[1], 2), member("x", queues[2], 0), member("x", "new", 1)}
		check := func() {
			matching := map[string][]string{}
			for name, policy := range s {
				for _, queue := range parsePattern(policy.Pattern) {
					matching[queue] = append(matching[queue], name)
				}
			}
			for i, queue := range queues {
				if len(matching[queue]) == 0 && i != 2 {
					t.Fatalf("seed %d: %s has no policy", seed, queue)
				}
				for _, name := range matching[queue] {
					if i != 1 && !s[name].hasSettings(members[0].Policy) {
						t.Fatalf("seed %d: %s is in %+v", seed, queue, s[name])
					}
				}
			}
		}
		for range 3 {
			s.carryOut(Share(s.list(), members, "4.3.5"), func(change PolicyChange) bool {
				check()
				if len(change.Policy.Pattern) > 1024 {
					t.Fatalf("seed %d: a pattern of %d bytes was written", seed, len(change.Policy.Pattern))
				}
				return random.IntN(2) == 0
			})
		}
		s.share(members, check)

		matching := s.matching(append(queues, "new")...)
		same(t, "the queues with a policy", len(matching), 200)
		same(t, "the changed settings", s[matching[queues[1]][0]].Definition, members[1].Policy.Definition)
		for queue, names := range matching {
			if len(names) != 1 || len(s[names[0]].Pattern) > 1024 {
				t.Fatalf("seed %d: %s is in %v", seed, queue, names)
			}
		}
		_, writes := s.share(members)
		same(t, "writes afterwards", writes, 0)
	}
}

func TestASplitWritesEachNewPolicyOnce(t *testing.T) {
	s, _ := withLongPattern()
	_, writes := s.share(nil)
	same(t, "policies", len(s), 5)
	same(t, "writes, with the deletion", writes, 6)
}

func TestARefusedJoinHoldsUpNoOtherQueuesLeave(t *testing.T) {
	s := policyStore{}
	s.share([]Member{member("x", "a", 1), member("x", "b", 1)})
	s.carryOut(Share(s.list(), []Member{member("x", "a", 2), member("x", "b", 3)}, ""), func(change PolicyChange) bool {
		return change.Policy.Definition[keyTTL] != "2"
	})
	var found []string
	for _, policy := range s {
		found = append(found, policy.Pattern+" "+policy.Definition[keyTTL].String())
	}
	slices.Sort(found)
	same(t, "policies", found, []string{"^(?:a)$ 1", "^(?:b)$ 3"})
}

func TestReleaseSplitsOnlyThePolicyThatItsQueueLeaves(t *testing.T) {
	s, queues := withLongPattern()
	accept := func(PolicyChange) bool { return true }
	s.carryOut(Release(s.list(), []string{"unknown"}, "4.3.5"), accept)
	same(t, "policies", len(s), 1)
	s.carryOut(Release(s.list(), queues[:1], "4.3.5"), accept)
	same(t, "policies", len(s), 5)
	same(t, "the released queue's policies", s.matching(queues[0]), nil)
	same(t, "the queues with a policy", len(s.matching(queues...)), 199)
}
