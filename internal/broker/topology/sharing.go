package topology

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The cost of a policy write grows with queues times policies, so queues share them. The pattern
// is the only record of who is in a policy, which lets a retained queue stay in its own.
const (
	patternStart, patternEnd = `^(?:`, `)$`
	// maxPatternBytes is well within what the broker can compile.
	maxPatternBytes = 8 << 10
)

var ourName = regexp.MustCompile(`^workqueue\.[a-z0-9-]+\.[0-9a-f]{12}\.[0-9]+$`)

func isOurs(p Policy) bool { return ourName.MatchString(p.Name) }

func policyPrefix(namespace string) string { return "workqueue." + namespace + "." }

// A Member is a queue and the policy that it needs. With no definition, it is to be in none.
type Member struct {
	Namespace, Queue string
	Policy           Policy
}

// A PolicyChange writes a policy, or deletes it if its pattern is empty.
type PolicyChange struct {
	Policy Policy
	// For are the queues that the change is made for.
	For []string
}

// Sharing is the writes that put each member in its policy and in no other.
type Sharing struct {
	// Joins must all be made before Leaves, so that no queue is without a policy in between.
	Joins, Leaves []PolicyChange
	// PolicyOf names each queue's policy.
	PolicyOf map[string]string
}

type shard struct {
	Policy
	queues       map[string]bool
	bytes        int
	joined, left []string
}

// Share leaves the queues that are not members where they are.
func Share(existing []Policy, members []Member) Sharing {
	shards, homes := map[string]*shard{}, map[string][]*shard{}
	for _, policy := range existing {
		if isOurs(policy) {
			s := &shard{Policy: policy, queues: map[string]bool{}, bytes: len(policy.Pattern)}
			shards[policy.Name] = s
			for _, queue := range parsePattern(policy.Pattern) {
				s.queues[queue], homes[queue] = true, append(homes[queue], s)
			}
		}
	}
	sharing := Sharing{PolicyOf: map[string]string{}}
	for _, member := range members {
		home := place(member, homes[member.Queue], shards)
		for _, s := range homes[member.Queue] {
			if s != home {
				s.left = append(s.left, member.Queue)
			}
		}
		if home != nil {
			sharing.PolicyOf[member.Queue] = home.Name
		}
	}
	for _, name := range slices.Sorted(maps.Keys(shards)) {
		s := shards[name]
		if len(s.joined) > 0 {
			sharing.Joins = append(sharing.Joins, s.change(s.joined))
		}
		for _, queue := range s.left {
			delete(s.queues, queue)
		}
		if len(s.left) > 0 {
			sharing.Leaves = append(sharing.Leaves, s.change(s.left))
		}
	}
	return sharing
}

// Release is the writes that take queues out of the operator's policies.
func Release(existing []Policy, queues []string) []PolicyChange {
	members := make([]Member, len(queues))
	for i, queue := range queues {
		members[i].Queue = queue
	}
	return Share(existing, members).Leaves
}

// place keeps a member in a shard of its family, or puts it in the first that has room.
func place(member Member, homes []*shard, shards map[string]*shard) *shard {
	want := member.Policy
	if len(want.Definition) == 0 {
		return nil
	}
	settings, _ := json.Marshal(want) // sorts the keys, and cannot fail
	sum := sha256.Sum256(settings)
	family := fmt.Sprintf("%s%x.", policyPrefix(member.Namespace), sum[:6])

	var home *shard
	if at := slices.IndexFunc(homes, func(s *shard) bool { return strings.HasPrefix(s.Name, family) }); at >= 0 {
		home = homes[at]
	}
	size := len(regexp.QuoteMeta(member.Queue)) + 1
	for n := 0; home == nil; n++ {
		name := fmt.Sprint(family, n)
		if shards[name] == nil {
			shards[name] = &shard{Policy: Policy{Name: name}, queues: map[string]bool{}, bytes: len(patternStart + patternEnd)}
		}
		if s := shards[name]; s.bytes+size <= maxPatternBytes || len(s.queues) == 0 {
			home = s
			home.bytes += size
		}
	}
	edited := home.ApplyTo != want.ApplyTo || home.Priority != want.Priority || !maps.Equal(home.Definition, want.Definition)
	if edited || !home.queues[member.Queue] {
		home.ApplyTo, home.Priority, home.Definition = want.ApplyTo, want.Priority, want.Definition
		home.queues[member.Queue], home.joined = true, append(home.joined, member.Queue)
	}
	return home
}

func (s *shard) change(queues []string) PolicyChange {
	policy := s.Policy
	policy.Pattern = pattern(slices.Sorted(maps.Keys(s.queues)))
	return PolicyChange{policy, queues}
}

func pattern(queues []string) string {
	if len(queues) == 0 {
		return ""
	}
	quoted := make([]string, len(queues))
	for i, queue := range queues {
		quoted[i] = regexp.QuoteMeta(queue)
	}
	return patternStart + strings.Join(quoted, "|") + patternEnd
}

// parsePattern finds no queue in a pattern that somebody has edited.
func parsePattern(text string) []string {
	body := strings.TrimSuffix(strings.TrimPrefix(text, patternStart), patternEnd)
	var queues []string
	var name []byte
	for i := 0; i < len(body); i++ {
		switch {
		case body[i] == '|':
			queues, name = append(queues, string(name)), nil
		case body[i] == '\\' && i+1 < len(body):
			i++
			fallthrough
		default:
			name = append(name, body[i])
		}
	}
	if queues = append(queues, string(name)); pattern(queues) != text {
		return nil
	}
	return queues
}
