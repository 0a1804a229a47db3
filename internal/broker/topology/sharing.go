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

const (
	patternStart = `^(?:`
	patternEnd   = `)$`
	// maxPatternBytes is the most that RabbitMQ accepts from 4.2.8 and 4.3.2. Any one name fits,
	// since it has at most 255 bytes and escaping at most doubles it.
	maxPatternBytes = 1024
)

var ourName = regexp.MustCompile(`^workqueue\.[a-z0-9-]+\.[0-9a-f]{12}\.[0-9]+$`)

func isOurs(p Policy) bool { return ourName.MatchString(p.Name) }

func policyPrefix(namespace string) string { return "workqueue." + namespace + "." }

// familyOf is the name of one of our policies without its number.
func familyOf(name string) string { return name[:strings.LastIndexByte(name, '.')+1] }

// A Member is a queue and the policy that it needs. With no definition, it is to be in none.
type Member struct {
	Namespace, Queue string
	Policy           Policy
}

func (m Member) needsPolicy() bool { return len(m.Policy.Definition) > 0 }

func (m Member) family() string {
	settings, _ := json.Marshal(m.Policy) // sorts the keys, and cannot fail
	sum := sha256.Sum256(settings)
	return fmt.Sprintf("%s%x.", policyPrefix(m.Namespace), sum[:6])
}

// A PolicyChange writes a policy, or deletes it if its pattern is empty.
type PolicyChange struct {
	Policy Policy
	// For are the members that the change is made for. It is empty where the change only splits a
	// policy whose pattern is too long.
	For []string
}

// Sharing is the operator's policies in a vhost, and the members that are to be placed in them.
// Any other queue keeps its settings.
//
// The cost of a policy write grows with queues times policies, so queues share policies. The queues
// of one namespace that need equal settings form a family, which is spread over as many numbered
// policies (shards) as its names need. A shard's pattern is the only record of who is in it, which
// lets a retained queue stay in its own.
//
// A change takes two steps, so that no queue is without its settings in between: the Joins, and then
// the Leaves. Each is worked out from the policies as they are, so a crash or a refused write at any
// point leaves a state from which the next attempt goes on.
type Sharing struct {
	policies map[string]Policy
	members  []Member
	version  Version
}

// Share takes the vhost's policies as the broker lists them.
func Share(existing []Policy, members []Member, version Version) *Sharing {
	s := &Sharing{policies: map[string]Policy{}, members: members, version: version}
	for _, policy := range existing {
		if isOurs(policy) {
			s.policies[policy.Name] = policy
		}
	}
	return s
}

// Release takes queues out of the operator's policies. It touches no family that has none of them.
func Release(existing []Policy, queues []string, version Version) *Sharing {
	members := make([]Member, len(queues))
	for i, queue := range queues {
		members[i].Queue = queue
	}
	s := Share(existing, members, version)
	families := map[string]bool{}
	index := s.index()
	for _, queue := range queues {
		for _, shard := range index.byQueue[queue] {
			families[familyOf(shard.policy.Name)] = true
		}
	}
	maps.DeleteFunc(s.policies, func(name string, _ Policy) bool { return !families[familyOf(name)] })
	return s
}

// Record notes a change that the broker has accepted.
func (s *Sharing) Record(change PolicyChange) {
	if change.Policy.Pattern == "" {
		delete(s.policies, change.Policy.Name)
		return
	}
	s.policies[change.Policy.Name] = change.Policy
}

// Joins are the writes that put each member in its policy, one for each shard that changes. They also
// copy the other queues of an oversized shard into shards with the same settings and priority, so that
// it does not matter which of the two the broker picks meanwhile.
func (s *Sharing) Joins() []PolicyChange {
	index := s.index()
	for _, member := range s.members {
		if member.needsPolicy() {
			index.placeMember(member)
		}
	}
	isMember := s.memberSet()
	for _, old := range index.sorted() {
		if !old.oversized {
			continue
		}
		for _, queue := range slices.Sorted(maps.Keys(old.queues)) {
			if !isMember[queue] && index.home(queue, familyOf(old.policy.Name), old.policy) == nil {
				index.withRoom(queue, familyOf(old.policy.Name), old.policy).add(queue)
			}
		}
	}
	return index.changes()
}

// Leaves are the writes that take queues out of the policies that they no longer need, which deletes
// an oversized shard. A queue leaves only once its join has been recorded.
func (s *Sharing) Leaves() []PolicyChange {
	index := s.index()
	for _, member := range s.members {
		home := index.home(member.Queue, member.family(), member.Policy)
		if home == nil && member.needsPolicy() {
			continue
		}
		for _, other := range index.byQueue[member.Queue] {
			if other != home {
				other.remove(member.Queue)
				other.changedFor = append(other.changedFor, member.Queue)
			}
		}
	}
	for _, old := range index.byName {
		if !old.oversized {
			continue
		}
		for queue := range old.queues {
			if index.home(queue, familyOf(old.policy.Name), old.policy) != nil {
				old.remove(queue)
			}
		}
	}
	return index.changes()
}

// PolicyNames names the policy of each member that is in the one that it needs.
func (s *Sharing) PolicyNames() map[string]string {
	index := s.index()
	names := map[string]string{}
	for _, member := range s.members {
		if home := index.home(member.Queue, member.family(), member.Policy); home != nil {
			names[member.Queue] = home.policy.Name
		}
	}
	return names
}

func (s *Sharing) memberSet() map[string]bool {
	set := make(map[string]bool, len(s.members))
	for _, member := range s.members {
		set[member.Queue] = true
	}
	return set
}

// A shardIndex is a working copy of the policies, for planning one step.
type shardIndex struct {
	byName map[string]*shard
	// byQueue has the shards that each queue was in when the step began, in the order of their names.
	byQueue map[string][]*shard
}

func (s *Sharing) index() shardIndex {
	index := shardIndex{byName: map[string]*shard{}, byQueue: map[string][]*shard{}}
	for _, name := range slices.Sorted(maps.Keys(s.policies)) {
		policy := s.policies[name]
		// A policy from before the broker's upgrade could not be written again with these keys.
		policy.Definition = s.version.withoutRetiredKeys(policy.Definition)
		shard := newShard(policy)
		for _, queue := range parsePattern(policy.Pattern) {
			shard.add(queue)
			index.byQueue[queue] = append(index.byQueue[queue], shard)
		}
		shard.changed = false
		shard.oversized = shard.patternBytes > maxPatternBytes
		index.byName[name] = shard
	}
	return index
}

func (x shardIndex) sorted() []*shard {
	return slices.SortedFunc(maps.Values(x.byName), func(a, b *shard) int { return strings.Compare(a.policy.Name, b.policy.Name) })
}

// home is the shard in which a queue can stay to have these settings, or nil.
func (x shardIndex) home(queue, family string, settings Policy) *shard {
	for _, shard := range x.byQueue[queue] {
		if shard.servesFamily(family) && shard.policy.hasSettings(settings) {
			return shard
		}
	}
	return nil
}

// placeMember never moves a member within its family. If somebody has edited its shard, it repairs that.
func (x shardIndex) placeMember(member Member) {
	family := member.family()
	var target *shard
	for _, shard := range x.byQueue[member.Queue] {
		if shard.servesFamily(family) {
			target = shard
			break
		}
	}
	if target == nil {
		target = x.withRoom(member.Queue, family, member.Policy)
	}
	if target.queues[member.Queue] && target.policy.hasSettings(member.Policy) && !target.repaired {
		return
	}
	if !target.policy.hasSettings(member.Policy) {
		target.setSettings(member.Policy)
		target.repaired = true
	}
	target.add(member.Queue)
	target.changedFor = append(target.changedFor, member.Queue)
}

// withRoom is the family's first shard that has these settings and room for the queue. It may be a new one.
func (x shardIndex) withRoom(queue, family string, settings Policy) *shard {
	for n := 0; ; n++ {
		name := fmt.Sprint(family, n)
		candidate := x.byName[name]
		// A shard whose pattern was edited has no queues, and is written over like a new one.
		if candidate == nil || len(candidate.queues) == 0 {
			candidate = newShard(Policy{Name: name})
			candidate.setSettings(settings)
			x.byName[name] = candidate
			return candidate
		}
		if candidate.policy.hasSettings(settings) && candidate.patternBytes+bytesInPattern(queue) <= maxPatternBytes {
			return candidate
		}
	}
}

// changes leaves out a shard that is still oversized. It stays as it is until its queues have moved.
func (x shardIndex) changes() []PolicyChange {
	var changes []PolicyChange
	for _, shard := range x.sorted() {
		if shard.changed && shard.patternBytes <= maxPatternBytes {
			policy := shard.policy
			policy.Pattern = pattern(slices.Sorted(maps.Keys(shard.queues)))
			changes = append(changes, PolicyChange{Policy: policy, For: shard.changedFor})
		}
	}
	return changes
}

// A shard is one of the operator's policies.
type shard struct {
	policy       Policy
	queues       map[string]bool
	patternBytes int
	// oversized is true if the stored pattern is longer than brokers accept today. It still applies,
	// but may not be written again.
	oversized bool
	// changed is true if it has to be written, and repaired if that puts back its settings.
	changed, repaired bool
	changedFor        []string
}

func newShard(policy Policy) *shard {
	// Each name is counted with a separator, of which the pattern has one fewer.
	return &shard{policy: policy, queues: map[string]bool{}, patternBytes: len(patternStart+patternEnd) - 1}
}

func bytesInPattern(queue string) int { return len(regexp.QuoteMeta(queue)) + len("|") }

func (s *shard) add(queue string) {
	if !s.queues[queue] {
		s.queues[queue] = true
		s.patternBytes += bytesInPattern(queue)
	}
	s.changed = true
}

func (s *shard) remove(queue string) {
	if s.queues[queue] {
		delete(s.queues, queue)
		s.patternBytes -= bytesInPattern(queue)
	}
	s.changed = true
}

func (s *shard) servesFamily(family string) bool {
	return !s.oversized && familyOf(s.policy.Name) == family
}

func (s *shard) setSettings(p Policy) {
	s.policy.ApplyTo = p.ApplyTo
	s.policy.Priority = p.Priority
	s.policy.Definition = p.Definition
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
			queues = append(queues, string(name))
			name = nil
		case body[i] == '\\' && i+1 < len(body):
			i++
			fallthrough
		default:
			name = append(name, body[i])
		}
	}
	queues = append(queues, string(name))
	if pattern(queues) != text {
		return nil
	}
	return queues
}
