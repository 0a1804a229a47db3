package flowcontrol

import (
	"fmt"
	"slices"

	"workqueue.dev/operator/internal/amqp/codec"
)

// defaultVhost is the name in WORKQUEUE_URL, and the one that clients use unless they are told another.
const defaultVhost = "/"

// A Vhost is the one that a worker's connection asked for.
type Vhost struct {
	Name string
	Kind VhostKind
}

// VhostKind is how a vhost's name relates to the WorkQueue's vhost.
type VhostKind int

const (
	// OwnVhost is the WorkQueue's, by its real name.
	OwnVhost VhostKind = iota
	// AliasVhost is a name that stands for the WorkQueue's vhost: the default one, or one that the broker
	// does not have. An unchanged worker then works wherever its queue is.
	AliasVhost
	// OtherVhost is another of the broker's. The connection reaches it, and holds no work.
	OtherVhost
)

// ResolveVhost says what a name means, as far as that is known without asking the broker.
func ResolveVhost(asked, own string) Vhost {
	if asked == "" {
		asked = defaultVhost // this is how some clients read a URL that ends in a slash
	}
	switch asked {
	case own:
		return Vhost{Name: asked, Kind: OwnVhost}
	case defaultVhost:
		return Vhost{Name: asked, Kind: AliasVhost}
	}
	return Vhost{Name: asked, Kind: OtherVhost}
}

func (v Vhost) addTo(names []string) []string {
	if slices.Contains(names, v.Name) {
		return names
	}
	return append(names, v.Name)
}

// check refuses to publish or to remove messages under an alias if the worker takes its work under another
// name. Such a worker tells vhosts apart, so it probably does not mean the WorkQueue's, where messages would
// be misdirected or lost without a word.
func (v Vhost) check(method codec.Method, workVhosts []string) error {
	if method != codec.BasicPublish && method != codec.QueuePurge && method != codec.QueueDelete {
		return nil
	}
	if v.Kind != AliasVhost || len(workVhosts) == 0 || slices.Contains(workVhosts, v.Name) {
		return nil
	}
	return fmt.Errorf("refused a request that could reach the wrong vhost: "+
		"the sidecar takes %q for the WorkQueue's, which the worker calls %q. "+
		"Use one name for it, or connect to the broker directly", v.Name, workVhosts[0])
}
