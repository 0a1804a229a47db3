package rollout_test

import (
	"testing"
	"time"
)

func TestWhatHelmHasReleasedIsUndoneWithHelm(t *testing.T) {
	w := haltedWorld(t)
	w.annotations = map[string]string{"meta.helm.sh/release-name": "billing", "meta.helm.sh/release-namespace": "releases"}
	w.pass(time.Second)
	wantMentions(t, w.result.Halted.Message, "undo it with: helm rollback billing -n releases.")

	w.annotations["meta.helm.sh/release-name"] = "billing; echo"
	w.pass(time.Second)
	wantMentions(t, w.result.Halted.Message, "undo it with: kubectl rollout undo")
}

func TestAfterTwoBadReleasesHelmIsNotToldToGoBackByOne(t *testing.T) {
	w := haltedWorld(t)
	w.annotations = map[string]string{"meta.helm.sh/release-name": "billing"}
	w.fails = func(pod *worker, _ int) bool { return pod.template != oldTemplate }
	w.release("third", 2)
	w.awaitVerdict(time.Minute)
	wantMentions(t, w.result.Halted.Message, "Revision 3 is halted", "helm rollback billing REVISION -n shop")
}
