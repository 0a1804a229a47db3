// Package consumers matches what the broker shows of its clients to pods. It does no I/O.
package consumers

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

// A Channel is an AMQP channel that takes messages.
type Channel struct {
	// Pod is "namespace/name", if the client says so.
	Pod      string
	PeerHost string
	// Unacked is for all of the channel's queues.
	Unacked int64
	// Polls is true if it has used basic.get, on whatever queue.
	Polls     bool
	Consumers []Consumer
}

// A Consumer has the settings that are in force for its worker.
type Consumer struct {
	Queue    string
	Prefetch int64
	// AutoAck is true if a message is acked before its job, and NoAck if the broker does that
	// itself, and so ignores prefetch.
	AutoAck, NoAck bool
}

// A Pod is a worker pod.
type Pod struct {
	Name string
	IPs  []string
	// ReadySince is zero for a pod that is not ready.
	ReadySince time.Time
	// Identified is true if the pod's clients always name it, as they do behind the sidecar.
	Identified  bool
	Terminating bool
}

// Use is what one pod does at the broker.
type Use struct {
	Consumers []Consumer
	Polls     bool
	Unacked   int64
	// Anonymous is true if it takes work on a channel that does not name the pod, as the sidecar's do.
	Anonymous bool
}

// TakesWork tells whether the pod consumes or polls.
func (u Use) TakesWork() bool { return u.Polls || len(u.Consumers) > 0 }

// A Mapping is the use of some queues, by pod name.
type Mapping struct {
	ByPod map[string]Use
	// Strangers are the consumers that match no pod and do not name another: a NAT or a mesh hides
	// them, or they are another program.
	Strangers int
	// StrangersPoll is true if such a client uses basic.get.
	StrangersPoll bool
	// StrangersNoAck is true if such a consumer uses no-ack.
	StrangersNoAck bool
}

// Map matches by the name that a client gives, and else by its address.
func Map(channels []Channel, queues []string, namespace string, pods []Pod) Mapping {
	names, addresses := map[string]string{}, map[netip.Addr][]string{}
	for _, pod := range pods {
		names[namespace+"/"+pod.Name] = pod.Name
		for _, ip := range pod.IPs {
			if addr, err := netip.ParseAddr(ip); err == nil {
				addresses[addr] = append(addresses[addr], pod.Name)
			}
		}
	}
	consumed := make(map[string]bool, len(queues))
	for _, queue := range queues {
		consumed[queue] = true
	}
	m := Mapping{ByPod: map[string]Use{}}
	for _, channel := range channels {
		ours := slices.DeleteFunc(slices.Clone(channel.Consumers), func(c Consumer) bool { return !consumed[c.Queue] })
		if len(ours) == 0 && !channel.Polls {
			continue
		}
		pod := names[channel.Pod]
		if channel.Pod == "" {
			peer, _ := netip.ParseAddr(channel.PeerHost)
			// Pods on the host's network share an address.
			if at := addresses[peer.Unmap()]; len(at) == 1 {
				pod = at[0]
			} else {
				m.Strangers += len(ours)
				m.StrangersPoll = m.StrangersPoll || channel.Polls
				m.StrangersNoAck = m.StrangersNoAck || slices.ContainsFunc(ours, func(c Consumer) bool { return c.NoAck })
			}
		}
		if pod != "" {
			use := m.ByPod[pod]
			m.ByPod[pod] = Use{append(use.Consumers, ours...), use.Polls || channel.Polls, use.Unacked + channel.Unacked, use.Anonymous || channel.Pod == ""}
		}
	}
	return m
}

// Knows tells whether the mapping shows all that the pod does.
func (m Mapping) Knows(pod Pod) bool {
	return pod.Identified || m.ByPod[pod.Name].TakesWork() || m.Strangers == 0 && !m.StrangersPoll
}

// Expected is what the spec asks of each consumer.
type Expected struct {
	Prefetch int64
	AutoAck  bool
}

const (
	// Grace is how long a ready pod may take to connect, and the broker to list it.
	Grace = 20 * time.Second
	// maxNamed keeps a message readable.
	maxNamed = 10
)

// Check names the pods that differ from the spec or take no work. A problem with the reason
// ConsumersUnknown means that it cannot be said.
func (m Mapping) Check(pods []Pod, want Expected, now time.Time) problem.Problem {
	var differ, idle, hidden []string
	for _, pod := range pods {
		use := m.ByPod[pod.Name]
		at := slices.IndexFunc(use.Consumers, func(c Consumer) bool { return difference(c, want) != "" })
		switch {
		case pod.Terminating:
		case at >= 0:
			differ = append(differ, pod.Name+" has "+difference(use.Consumers[at], want))
		case use.TakesWork() || pod.ReadySince.IsZero() || now.Sub(pod.ReadySince) < Grace:
		case m.Knows(pod):
			idle = append(idle, pod.Name)
		default:
			hidden = append(hidden, pod.Name)
		}
	}
	var found problem.Problem
	if len(differ) > 0 {
		found = problem.New(v1alpha1.ReasonSettingsDiffer,
			"Pod %s. Make the worker read WORKQUEUE_PREFETCH and WORKQUEUE_ACK_MODE, or set spec.workers.sidecar, "+
				"which enforces both unless the worker asks for no-ack.", enumerate(differ, "; pod "))
	}
	if len(idle) > 0 {
		found = found.And(problem.New(v1alpha1.ReasonNotConsuming,
			"%s is ready but takes no work, so it is the first to be removed. Check its log.", subject(idle)))
	}
	if len(hidden) > 0 {
		found = found.And(problem.New(v1alpha1.ReasonConsumersUnknown,
			"%s matches no consumer, but may have one: the broker shows clients from other addresses, as behind a NAT or a mesh. "+
				"The sidecar and the Go package name their pod.", subject(hidden)))
	}
	return found
}

func difference(c Consumer, want Expected) string {
	mode := map[bool]v1alpha1.AckMode{false: v1alpha1.AckManual, true: v1alpha1.AckAuto}
	switch {
	case c.AutoAck != want.AutoAck:
		return fmt.Sprintf("ack mode %s where the spec says %s", mode[c.AutoAck], mode[want.AutoAck])
	case c.Prefetch != want.Prefetch && !c.NoAck:
		return fmt.Sprintf("prefetch %d where the spec says %d", c.Prefetch, want.Prefetch)
	}
	return ""
}

func subject(pods []string) string {
	if len(pods) == 1 {
		return "Pod " + pods[0]
	}
	return "Each of the pods " + enumerate(pods, ", ")
}

func enumerate(items []string, separator string) string {
	if len(items) > maxNamed {
		return fmt.Sprintf("%s (and %d more)", strings.Join(items[:maxNamed], separator), len(items)-maxNamed)
	}
	return strings.Join(items, separator)
}
