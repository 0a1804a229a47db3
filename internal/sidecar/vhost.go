package sidecar

import (
	"errors"
	"fmt"
	"slices"
)

// defaultVhost is the name in WORKQUEUE_URL, and the one that clients use unless they are told another.
const defaultVhost = "/"

var errAmbiguousVhost = errors.New("refused a publish that could reach the wrong vhost")

// A vhost is the one that a worker's connection asked for.
type vhost struct {
	name string
	kind vhostKind
}

type vhostKind int

const (
	// ownVhost is the WorkQueue's, by its real name.
	ownVhost vhostKind = iota
	// aliasVhost is a name that stands for the WorkQueue's vhost: the default one, or one that the broker
	// does not have. An unchanged worker then works wherever its queue is.
	aliasVhost
	// otherVhost is another of the broker's. The connection reaches it, and holds no work.
	otherVhost
)

// resolveVhost says what a name means, as far as that is known without asking the broker.
func resolveVhost(asked, own string) vhost {
	if asked == "" {
		asked = defaultVhost // this is how some clients read a URL that ends in a slash
	}
	switch asked {
	case own:
		return vhost{name: asked, kind: ownVhost}
	case defaultVhost:
		return vhost{name: asked, kind: aliasVhost}
	}
	return vhost{name: asked, kind: otherVhost}
}

func (t *tracker) noteWorkVhost() {
	p := t.pod
	if !slices.Contains(p.workVhosts, t.vhost.name) {
		p.workVhosts = append(p.workVhosts, t.vhost.name)
	}
}

// checkPublishVhost refuses a publish under an alias if the worker takes its work under another name.
// Such a worker tells vhosts apart, so it probably does not mean the WorkQueue's, where the message
// would be dropped or misdirected without a word.
func (t *tracker) checkPublishVhost() error {
	work := t.pod.workVhosts
	if t.vhost.kind != aliasVhost || len(work) == 0 || slices.Contains(work, t.vhost.name) {
		return nil
	}
	return fmt.Errorf("%w: the sidecar takes %q for the WorkQueue's, which the worker calls %q. "+
		"Use one name for it, or connect to the broker directly", errAmbiguousVhost, t.vhost.name, work[0])
}
