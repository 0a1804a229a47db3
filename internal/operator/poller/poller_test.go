package poller_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/operator/poller"
)

func same[T comparable](v *vhost, what string, got, want T) {
	v.t.Helper()
	if got != want {
		v.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestQueuesAreCountedEachAndTogether(t *testing.T) {
	run(t, map[string]queue{
		"tasks": {ready: 3, unacked: 1, leaving: 2, finished: 10}, "other": {ready: 4, unacked: 2, finished: 5, singleActive: true},
		"tasks.retry.5s": {ready: 1, leaving: 15},
	}, func(v *vhost) {
		s := v.watch(&user{}, "a", poller.Interest{Auxiliary: []string{"tasks.retry.5s", "tasks.dead"}, HasPods: true}, "tasks", "other")
		seen := v.want(s, "a", "7/3 3/1 4/2")
		same(v, "finished", fmt.Sprint(*seen.Counts.Finished, *seen.Counts.Queues[1].Finished), "15 5")
		same(v, "single active", fmt.Sprint(seen.Counts.Queues[0].SingleActive, seen.Counts.Queues[1].SingleActive), "false true")
		same(v, "the auxiliary queues", fmt.Sprint(seen.Auxiliary, seen.Leaving["tasks"]), "map[tasks.retry.5s:16] 2")
	})
}

func TestAMessageWakesItsWatcherWithinAProbePeriod(t *testing.T) {
	run(t, map[string]queue{"tasks": {}, "other": {}}, func(v *vhost) {
		v.watch(&user{}, "other", poller.Interest{Urgent: true}, "other")
		v.want(v.watch(&user{}, "a", poller.Interest{Urgent: true}, "tasks"), "a", "0/0 0/0")
		v.change(func() { v.queues["tasks"] = queue{ready: 1} })
		time.Sleep(201 * time.Millisecond)
		v.change(func() { same(v, "woken", fmt.Sprint(v.woken), "map[a:true other:false]") })
	})
}

func TestOnlyAnExtraQueueThatIsKnownToBeGoneIsEmpty(t *testing.T) {
	run(t, map[string]queue{"tasks": {}, "extra": {ready: 5}}, func(v *vhost) {
		s := v.watch(&user{}, "a", poller.Interest{}, "tasks", "extra")
		v.want(s, "a", "5/0 0/0 5/0")
		v.change(func() { v.queues["extra"] = queue{ready: 5, leaderless: true} })
		same(v, "why", v.want(s, "a", "0/- 0/0 0/-").Uncounted.Reason, v1alpha1.ReasonQueueUnavailable)
		v.change(func() { delete(v.queues, "extra") })
		v.want(s, "a", "0/0 0/0 0/0")
		v.change(func() { v.queues = map[string]queue{"extra": {ready: 2}} })
		same(v, "why", v.want(s, "a", "2/- -/- 2/0").Uncounted.Reason, v1alpha1.ReasonQueueNotFound)
	})
}

func TestAPatternCostsNoRequestForEachQueue(t *testing.T) {
	queues := map[string]queue{"tenant-main": {ready: 1}, "other": {ready: 9}, "tenant-1.dead": {ready: 9}, "tenant-1.retry.5s": {ready: 9}, "tenants": {ready: 7}}
	for i := range 2000 {
		queues[fmt.Sprint("tenant-", i)] = queue{ready: 2, unacked: 1, finished: 1}
	}
	run(t, queues, func(v *vhost) {
		v.channels = []rabbitmq.Channel{
			{Consumers: []rabbitmq.Consumer{{Queue: "tenant-7"}, {Queue: "tenant-8"}}}, {Consumers: []rabbitmq.Consumer{{Queue: "other"}}},
			{Polls: true, Property: "elsewhere/pod"},
		}
		s := v.watch(&user{}, "a", poller.Interest{Namespace: "team", HasPods: true}, "tenant-main", "^tenant-", "^tenant")
		seen := v.want(s, "a", "4008/2000 1/0 4000/2000 7/0")
		same(v, "the matches", fmt.Sprint(seen.Matches), "map[^tenant:1 ^tenant-:2000]")
		same(v, "channels, consumers and finished", fmt.Sprint(len(seen.Channels), seen.Counts.Probe.Consumers, *seen.Counts.Finished), "1 2 2000")
		same(v, "the consumed queues", len(seen.Consumed), 2002)
		v.change(func() { same(v, "few probes", v.probes < 20, true) })
	})
}

func TestAPatternSaysWhichMatchesAreUnattendedAndWhetherAllAreSingleActive(t *testing.T) {
	queues := map[string]queue{
		"tasks": {}, "t-consumed": {ready: 1, singleActive: true}, "t-empty": {singleActive: true},
		"t-held": {ready: 2, unacked: 1, singleActive: true}, "t-left": {ready: 4, singleActive: true},
	}
	run(t, queues, func(v *vhost) {
		v.channels = []rabbitmq.Channel{{Consumers: []rabbitmq.Consumer{{Queue: "t-consumed"}}}}
		s := v.watch(&user{}, "a", poller.Interest{HasPods: true}, "tasks", "^t-")
		pattern := v.want(s, "a", "7/1 0/0 7/1").Counts.Queues[1]
		same(v, "the pattern", fmt.Sprint(pattern.Unattended, pattern.SingleActive, pattern.MatchesWithMessages), "[{t-left 4}] true 3")
		v.change(func() { v.queues["t-plain"] = queue{} })
		same(v, "single active", v.want(s, "a", "7/1 0/0 7/1").Counts.Queues[1].SingleActive, false)
	})
}

func TestAMatchThatLeavesTheListingIsUnknownUntilItIsGone(t *testing.T) {
	run(t, map[string]queue{"tasks": {}}, func(v *vhost) {
		s := v.watch(&user{}, "a", poller.Interest{Urgent: true}, "tasks", "^t-")
		v.want(s, "a", "0/0 0/0 0/0")
		v.change(func() { v.queues["t-1"], v.queues["t-2"] = queue{ready: 3}, queue{starting: true} })
		v.want(s, "a", "3/- 0/0 3/-")
		v.change(func() { same(v, "woken", v.woken["a"], true) })
		v.change(func() { v.queues["t-1"], v.queues["t-2"] = queue{ready: 3, leaderless: true}, queue{} })
		v.want(s, "a", "0/- 0/0 0/-")
		v.change(func() { v.queues["t-1"] = queue{ready: 3} })
		v.want(s, "a", "3/0 0/0 3/0")
		v.change(func() { delete(v.queues, "t-1") })
		same(v, "the matches", v.want(s, "a", "0/0 0/0 0/0").Matches["^t-"], 1)
	})
}

func TestABadPatternIsNamedAndNotTakenForEmpty(t *testing.T) {
	run(t, map[string]queue{"tasks": {ready: 1}}, func(v *vhost) {
		seen := v.want(v.watch(&user{}, "a", poller.Interest{}, "tasks", "^t-("), "a", "1/- 1/0 -/-")
		same(v, "why", seen.Uncounted.Reason, v1alpha1.ReasonPatternInvalid)
	})
}

func TestManyUsersCostTheListingsOfOneAndKeepTheProbeBudget(t *testing.T) {
	cost := func(users int) (listings, probes int) {
		run(t, map[string]queue{"tasks": {}}, func(v *vhost) {
			for i := range users {
				v.watch(&user{}, fmt.Sprint(i), poller.Interest{Urgent: true, HasPods: true}, "tasks")
			}
			time.Sleep(2050 * time.Millisecond) // past the start, and between two beats
			v.change(func() { v.listings, v.probes = 0, 0 })
			time.Sleep(10 * time.Second)
			v.change(func() { listings, probes = v.listings, v.probes })
		})
		return listings, probes
	}
	one, _ := cost(1)
	if many, probes := cost(100); many != one || probes > 4100 || probes < 3000 {
		t.Errorf("%d listings against %d, and %d probes in 10 s", many, one, probes)
	}
}

func TestAUserSeesOnlyWhatItCouldReadItself(t *testing.T) {
	run(t, map[string]queue{"tasks": {ready: 1, unacked: 2}}, func(v *vhost) {
		v.channels = []rabbitmq.Channel{{Consumers: []rabbitmq.Consumer{{Queue: "tasks"}}}}
		refusal, active := rabbitmq.Error{Kind: rabbitmq.CredentialsRefused, Message: "refused"}, poller.Interest{HasPods: true}
		plain := v.watch(&user{access: rabbitmq.Access{NoConsumers: rabbitmq.Error{Kind: rabbitmq.PermissionDenied, Message: "no tag"}}}, "plain", active, "tasks")
		outsider, second := v.watch(&user{refused: refusal}, "outsider", active, "tasks", "^"), &user{}
		monitor := v.watch(second, "monitor", active, "tasks")

		same(v, "a monitor's channels", len(v.want(monitor, "monitor", "1/2 1/2").Channels), 1)
		seen := v.want(plain, "plain", "1/2 1/2")
		same(v, "the channels without the tag", fmt.Sprint(len(seen.Channels), seen.ChannelsKnown, seen.ChannelsHidden), "0 false no tag")
		seen = v.want(outsider, "outsider", "1/- 1/- -/-")
		same(v, "an outsider's view", fmt.Sprint(seen.Channels, seen.Matches, seen.Unreachable), "[] map[] refused")

		v.change(func() { second.refused = refusal })
		same(v, "a former monitor's channels", len(v.want(monitor, "monitor", "1/- 1/-").Channels), 0)
		v.want(plain, "plain", "1/2 1/2")
		v.change(func() { second.refused = nil })
		v.want(monitor, "monitor", "1/2 1/2")
	})
}

func TestAUserThatLosesTheVhostAffectsNoOtherForAMoment(t *testing.T) {
	refusal := rabbitmq.Error{Kind: rabbitmq.VhostNotFound, Message: "not for you"}
	// The first user lists the totals. The second is the first with pods, so it lists the channels.
	for _, loser := range []int{0, 1} {
		run(t, map[string]queue{"tasks": {ready: 1, unacked: 2}}, func(v *vhost) {
			users := []*user{{}, {}, {}}
			var pollers []*poller.Poller
			for i, l := range users {
				pollers = append(pollers, v.watch(l, "key", poller.Interest{HasPods: i > 0}, "tasks"))
			}
			v.want(pollers[2], "key", "1/2 1/2")
			time.Sleep(1100 * time.Millisecond) // The next check of access then comes after the next listing.

			v.change(func() { users[loser].refused = refusal })
			for range 200 {
				time.Sleep(50 * time.Millisecond)
				seen := pollers[2].Observe(poller.Key{Name: "key"})
				if !seen.Reached || seen.Counts.Listing == nil || !seen.ChannelsKnown {
					t.Fatalf("user %d was refused, and another sees %+v", loser, seen)
				}
			}
			same(v, "the refused user's trouble", pollers[loser].Observe(poller.Key{Name: "key"}).Unreachable.Exists(), true)
		})
	}
}

func TestCountsDoNotGoStaleWhenOnlyTheListingIsRefused(t *testing.T) {
	run(t, map[string]queue{"tasks": {ready: 1, unacked: 2}}, func(v *vhost) {
		only := &user{}
		s := v.watch(only, "key", poller.Interest{}, "tasks")
		v.want(s, "key", "1/2 1/2")
		v.change(func() { only.totalsRefused = rabbitmq.Error{Kind: rabbitmq.CredentialsRefused, Message: "refused"} })
		same(v, "why", v.want(s, "key", "1/- 1/-").Unreachable.Reason, v1alpha1.ReasonManagementUnreachable)
	})
}

func TestAQuorumQueueThatComesBackIsNotTakenForEmptyBeforeItIsCountedAgain(t *testing.T) {
	for name, interrupt := range map[string]func(*vhost, *user){
		"the broker was away":  func(_ *vhost, u *user) { u.refused = errors.New("connection refused") },
		"it had no leader":     func(v *vhost, _ *user) { v.queues["tasks"] = queue{leaderless: true} },
		"it was being started": func(v *vhost, _ *user) { v.queues["tasks"] = queue{starting: true} },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, map[string]queue{"tasks": {unacked: 5}}, func(v *vhost) {
				only := &user{}
				s := v.watch(only, "key", poller.Interest{Urgent: true, HasPods: true}, "tasks")
				v.want(s, "key", "0/5 0/5")
				v.change(func() { interrupt(v, only) })
				v.want(s, "key", "0/- 0/-")

				v.change(func() {
					only.refused = nil
					v.queues["tasks"] = queue{}
				})
				for range 50 {
					time.Sleep(100 * time.Millisecond)
					if listing := s.Observe(poller.Key{Name: "key"}).Counts.Listing; listing != nil {
						t.Fatalf("the broker's first zeros were believed: %+v", listing)
					}
				}
				v.want(s, "key", "0/0 0/0")
			})
		})
	}
}
