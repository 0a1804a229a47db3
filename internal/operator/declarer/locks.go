package declarer

import (
	"context"
	"sync"
	"time"
)

// lockTimeout limits the wait for a lock, since a server that pretends to be the cluster could hold it.
const lockTimeout = 10 * time.Second

// VhostLocks keep the declarers that reach one vhost by different addresses from writing over each
// other's policies. All declarers of a process share them.
type VhostLocks struct {
	mu sync.Mutex
	// held has a channel for each lock that is held, which is closed when it is released.
	held map[vhostID]chan struct{}
}

type vhostID struct {
	cluster string
	vhost   string
}

// NewVhostLocks makes locks of which none is held.
func NewVhostLocks() *VhostLocks {
	return &VhostLocks{held: map[vhostID]chan struct{}{}}
}

// lock returns without the lock if the cluster is unknown, or the wait is too long.
func (l *VhostLocks) lock(ctx context.Context, id vhostID) (unlock func()) {
	if id.cluster == "" {
		return func() {}
	}
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	for ctx.Err() == nil {
		released, acquired := l.tryLock(id)
		if acquired {
			return func() { l.unlock(id) }
		}
		select {
		case <-released:
		case <-ctx.Done():
		}
	}
	return func() {}
}

func (l *VhostLocks) tryLock(id vhostID) (released <-chan struct{}, acquired bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if released, held := l.held[id]; held {
		return released, false
	}
	l.held[id] = make(chan struct{})
	return nil, true
}

func (l *VhostLocks) unlock(id vhostID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.held[id])
	delete(l.held, id)
}
