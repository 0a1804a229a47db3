package pods

import (
	"net/netip"
	"slices"
	"time"

	"workqueue.dev/operator/internal/operator/consumers"
)

// ConnectTimeout is how long a ready pod may take to connect, and the broker to list it.
const ConnectTimeout = 20 * time.Second

// A BrokerView is what the broker shows of the clients of a WorkQueue's queues. It is some seconds old.
type BrokerView struct {
	// Known is false if the broker's channels could not be read.
	Known bool
	// ByPod is by the pod's name.
	ByPod     map[string]Usage
	Unmatched Unmatched
}

// Usage is what one pod does at the broker.
type Usage struct {
	Consumers []consumers.Consumer
	// Polls is true if it has used basic.get.
	Polls   bool
	Unacked int64
	// Anonymous is true if it takes work on a channel that does not name the pod. The sidecar's always do.
	Anonymous bool
}

// TakesWork tells whether the pod consumes or polls.
func (u Usage) TakesWork() bool { return u.Polls || len(u.Consumers) > 0 }

// Unmatched are the clients that match no pod and do not name another. Either a NAT or a mesh hides
// their address, or they are another program.
type Unmatched struct {
	Consumers int
	// Polls is true if one of them uses basic.get, and NoAck if one consumes with no-ack.
	Polls bool
	NoAck bool
}

// Any tells whether some client that takes work could be any of the pods.
func (u Unmatched) Any() bool { return u.Consumers > 0 || u.Polls }

// MatchChannels matches the channels that use these queues to pods: by the name that the client
// gives, or else by its address.
func MatchChannels(channels []consumers.Channel, queues []string, namespace string, list List) BrokerView {
	directory := newDirectory(namespace, list)
	consumed := make(map[string]bool, len(queues))
	for _, queue := range queues {
		consumed[queue] = true
	}
	view := BrokerView{Known: true, ByPod: map[string]Usage{}}
	for _, channel := range channels {
		ours := slices.DeleteFunc(slices.Clone(channel.Consumers), func(c consumers.Consumer) bool { return !consumed[c.Queue] })
		if len(ours) == 0 && !channel.Polls {
			continue
		}
		anonymous := channel.Pod == ""
		pod := directory.find(channel)
		switch {
		case pod != "":
			usage := view.ByPod[pod]
			view.ByPod[pod] = Usage{
				Consumers: append(usage.Consumers, ours...),
				Polls:     usage.Polls || channel.Polls,
				Unacked:   usage.Unacked + channel.Unacked,
				Anonymous: usage.Anonymous || anonymous,
			}
		case anonymous:
			view.Unmatched.Consumers += len(ours)
			view.Unmatched.Polls = view.Unmatched.Polls || channel.Polls
			view.Unmatched.NoAck = view.Unmatched.NoAck || slices.ContainsFunc(ours, usesNoAck)
		}
	}
	return view
}

func usesNoAck(c consumers.Consumer) bool   { return c.NoAck }
func usesAutoAck(c consumers.Consumer) bool { return c.AutoAck }

// A directory finds the names of pods by "namespace/name" and by address.
type directory struct {
	byName    map[string]string
	byAddress map[netip.Addr][]string
}

func newDirectory(namespace string, list List) directory {
	d := directory{byName: map[string]string{}, byAddress: map[netip.Addr][]string{}}
	for _, pod := range list {
		d.byName[namespace+"/"+pod.Name] = pod.Name
		for _, ip := range pod.IPs {
			if address, err := netip.ParseAddr(ip); err == nil {
				d.byAddress[address] = append(d.byAddress[address], pod.Name)
			}
		}
	}
	return d
}

// find returns the name of the channel's pod, or "".
func (d directory) find(channel consumers.Channel) string {
	if channel.Pod != "" {
		return d.byName[channel.Pod]
	}
	peer, _ := netip.ParseAddr(channel.PeerHost) // what is no address matches no pod
	// Pods on the host's network share an address, which then tells nothing.
	if names := d.byAddress[peer.Unmap()]; len(names) == 1 {
		return names[0]
	}
	return ""
}
