package sidecar

import (
	"slices"

	"workqueue.dev/operator/internal/contract"
)

// maxAskedArguments is the most names that are reported for a queue.
const maxAskedArguments = 16

// declare makes a worker's declaration of a queue that the operator declares passive. It then gets
// no 406 for another type, and cannot make a missing queue of the wrong one: it gets a 404 instead.
func (c *channel) declare(f frame, d *decoder) error {
	reserved, queue, flags := d.short(), string(d.shortString()), d.octet()
	if queue != "" || flags&declarePassive == 0 {
		c.lastQueue = queue
	}
	entry, _ := c.entry(queue)
	if !entry.Declared || c.pod.policy.Mode != contract.Enforce || flags&declarePassive != 0 {
		c.pass(f)
		return d.err(queueDeclare)
	}
	var names []string
	d.table(func(name string, _ []byte) {
		if len(names) < maxAskedArguments {
			names = append(names, name)
		}
	})
	if err := d.err(queueDeclare); err != nil {
		return err
	}
	slices.Sort(names)
	c.pod.use(entry).AskedArguments = names
	c.send(c.request(queueDeclare).short(reserved).shortString(queue).octet(flags | declarePassive).longString(nil))
	return nil
}
