package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubemeta/kubemeta/apply/manifest"
)

// follow runs the kubectl command in the fix of the first finding for the documents.
func (e *manifestEnv) follow(docs ...string) {
	e.Helper()
	_, err := e.client(e.user.Config, manifest.Options{DryRun: true}).Apply(e.Context(), e.load(docs...))
	command := regexp.MustCompile(`run kubectl (.*) and apply again`).FindStringSubmatch(fmt.Sprint(err))
	if command == nil {
		e.Fatalf("no command in: %v", err)
	}
	e.c.Kubectl(e, strings.Fields(command[1])...).Success(e)
	e.apply(manifest.Options{}, "1 created", docs...)
}

func manifestJob(pod, container string) string {
	return "apiVersion: batch/v1\nkind: Job\nmetadata: {name: j}\nspec:\n  template:\n    spec: {restartPolicy: Never, " + pod + "containers: [{name: c, " + container + "}]}"
}

func manifestClaims(labels, size string) string {
	return manifestWorkload("StatefulSet", "app: NS", "app: NS", "") + "\n  volumeClaimTemplates:\n  - metadata: {name: data, labels: {" + labels + "}}\n" +
		"    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: " + size + "}}}"
}

func TestManifestNamesAChangedJobTemplate(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		const rest = "env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}], resources: {limits: {cpu: 0.5, memory: 1024Mi}}"
		e.accept(manifestJob("dnsPolicy: ClusterFirst, ", "image: 'i:1', imagePullPolicy: IfNotPresent, "+rest))
		if e.c.Minor >= 26 {
			tolerant := strings.Replace(manifestJob("", "image: i"), "{name: j}", "{name: tolerant}", 1) + "\n  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}"
			e.accept(tolerant)
			e.accept(tolerant)
		}
		// Spelling and defaults are no change.
		e.accept(manifestJob("", "image: 'i:1', "+strings.NewReplacer("0.5", "500m", "1024Mi", "1Gi").Replace(rest)))

		e.refuseBoth(manifest.RuleImmutable, []string{"app.yaml:6", "containers[0].image", `from "i:1" to "i:2"`}, manifestJob("", "image: 'i:2', "+rest))
		e.refuseBoth(manifest.RuleImmutable, []string{"containers[0].env", "removes it"}, manifestJob("", "image: 'i:1'"))
		e.refuseBoth(manifest.RuleImmutable, []string{"securityContext.runAsUser", "adds it"}, manifestJob("securityContext: {runAsUser: 0}, ", "image: 'i:1', "+rest))
		e.follow(manifestJob("", "image: 'i:2'"))
	})
}

func TestManifestNamesAChangedClaimTemplate(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		e.accept(manifestClaims("team: a", "1Gi"))
		e.accept(manifestClaims("team: a", "1024Mi"))
		e.refuseBoth(manifest.RuleImmutable, []string{"volumeClaimTemplates[0].metadata.labels.team", "migrate-selector"}, manifestClaims("team: b", "1Gi"))
		e.refuseBoth(manifest.RuleImmutable, []string{"volumeClaimTemplates[0].metadata.labels", "removes it", "migrate-selector"}, manifestClaims("", "1Gi"))
		e.refuseBoth(manifest.RuleImmutable, []string{"requests.storage", "--cascade=orphan"}, manifestClaims("team: a", "2Gi"))
	})
}

// manifestChangedClaims follows both fixes for a claim template, with real controllers.
func manifestChangedClaims(e *manifestEnv) {
	before := manifestClaims("helm.sh/chart: db-1", "1Gi")
	e.apply(manifest.Options{}, "2 created", before, manifestService("app: NS"))
	pods := e.settled(before)
	e.neverDown()
	for _, labels := range []string{"helm.sh/chart: db-2", ""} {
		pluginSays(e.T, e.plugin("migrate-selector", manifestClaims(labels, "1Gi")).Success(e), "1 migrated")
		e.apply(manifest.Options{}, "1 unchanged", manifestClaims(labels, "1Gi"))
		e.settled(before)
	}
	e.follow(manifestClaims("", "2Gi"))
	if got := e.settled(before); !slices.Equal(got, pods) {
		e.Errorf("the pods changed from %v to %v", pods, got)
	}
}

func TestManifestHeadlessServiceStaysHeadless(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		headless := manifestService("app: web")
		plain := strings.Replace(headless, "clusterIP: None", "", 1)
		e.accept(headless)
		e.refuseBoth(manifest.RuleImmutable, []string{"spec.clusterIP", "removes it"}, plain)
		e.follow(plain)
		e.accept(plain)
		e.refuseBoth(manifest.RuleImmutable, []string{"spec.clusterIP", `to "None"`}, headless)
		e.follow(headless)
	})
}
