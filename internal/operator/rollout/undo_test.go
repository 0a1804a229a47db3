package rollout_test

import (
	"testing"
	"time"
)

func TestWhatHelmHasReleasedIsUndoneWithHelm(t *testing.T) {
	w := haltedWorld(t)
	w.annotations = map[string]string{"meta.helm.sh/release-name": "billing", "meta.helm.sh/release-namespace": "releases"}
	w.pass(time.Second)
	wantMentions(t, w.result.Halted.Message, "undo it with: helm rollback billing REVISION -n releases, with the last good")

	delete(w.annotations, "meta.helm.sh/release-namespace")
	w.pass(time.Second)
	wantMentions(t, w.result.Halted.Message, "helm rollback billing REVISION -n shop")

	w.annotations["meta.helm.sh/release-name"] = "billing; echo"
	w.pass(time.Second)
	wantMentions(t, w.result.Halted.Message, "undo it with: kubectl rollout undo")
}
