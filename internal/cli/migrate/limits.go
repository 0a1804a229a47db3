package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	"workqueue.dev/operator/api/v1alpha1"
)

// The limits of the CRD. The integration tests send every result to an API server, which checks them.
const (
	maxQueueName      = 230
	maxShortString    = 255
	maxReplicas       = 10000
	maxSeconds        = 720 * 60 * 60
	maxExtraQueues    = 64
	maxArguments      = 32
	maxBindings       = 256
	maxEnv            = 64
	maxSchedules      = 32
	maxTimeZone       = 64
	maxScheduleLength = 744 * time.Hour
	// maxDeploymentName leaves room for the suffix of the workers' Secret.
	maxDeploymentName = 240
)

// maxNamePrefix is how much of an object's name is kept when a suffix or prefix is added to it.
const maxNamePrefix = 200

const defaultVhost = "/"

func vhostOrDefault(vhost string) string { return cmp.Or(vhost, defaultVhost) }

// truncateName shortens an object's name so that it is still a valid one.
func truncateName(name string, maxLength int) string {
	if len(name) > maxLength {
		name = name[:maxLength]
	}
	return strings.TrimRight(name, "-.")
}

func isObjectName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

func isDNSLabel(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }

// checkQueue says why a WorkQueue cannot have this queue.
func checkQueue(name, vhost string) error {
	const reservedPrefix = "amq."
	switch {
	case name == "":
		return errors.New("it names no queue")
	case len(name) > maxQueueName, strings.HasPrefix(name, reservedPrefix), strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("a queue's name has at most %d bytes and no control character, and does not start with %q",
			maxQueueName, reservedPrefix)
	}
	return checkVhost(vhost)
}

func checkVhost(vhost string) error {
	if len(vhost) > maxShortString {
		return fmt.Errorf("its vhost has more than %d bytes", maxShortString)
	}
	return nil
}

// clamp returns the nearest value from least to most, and warns if that is not the given one.
func clamp[N cmp.Ordered](o *object, field string, value, least, most N) N {
	nearest := min(max(value, least), most)
	if nearest != value {
		o.warn("%s is %v, but must be from %v to %v here, so it becomes %v.", field, value, least, most, nearest)
	}
	return nearest
}

// formatDuration writes 5m, where time.Duration would write 5m0s.
func formatDuration(d time.Duration) v1alpha1.Duration {
	return v1alpha1.Duration(strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String()))
}
