package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/kubemeta/kubemeta/apply/manifest"
	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

// TestManifestMigration runs real workload controllers and a real garbage
// collector, on the oldest and the newest server. Only pods are simulated.
func TestManifestMigration(t *testing.T) {
	for _, version := range harness.Extremes(t) {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			c := harness.Private(t, harness.Options{Version: version})
			c.CreateNode(t, harness.Node("node-1"))
			c.CreateNode(t, harness.Node("node-2"))
			c.StartControllerManager(t)
			manifestReadyPods(t, c)

			// These mostly wait for controllers, so they all run at once.
			var wg sync.WaitGroup
			run := func(name string, test func(*manifestEnv)) {
				wg.Go(func() { t.Run(name, func(t *testing.T) { test(newManifestEnv(t, c)) }) })
			}
			run("kustomize upgrade", manifestKustomizeUpgrade)
			run("refusals", manifestRefusedMigrations)
			run("change of mind", manifestChangeOfMind)
			run("interrupted", manifestInterruptedAtEachStep)
			run("ctrl-c", func(e *manifestEnv) { manifestCtrlC(e, syscall.SIGINT) })
			run("hang-up", func(e *manifestEnv) { manifestCtrlC(e, syscall.SIGHUP) })
			run("claims", manifestChangedClaims)
			run("helm", func(e *manifestEnv) { manifestHelmUpgrade(e, true) })
			run("client-side helm", func(e *manifestEnv) { manifestHelmUpgrade(e, false) })
			for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
				run(kind+" removed", func(e *manifestEnv) { e.migrateOnce(kind, "tier: a, version: v1", "tier: a", 0) })
				run(kind+" added", func(e *manifestEnv) { e.migrateOnce(kind, "tier: a", "tier: a, track: stable", 0, "args: [old]") })
				run(kind+" changed", func(e *manifestEnv) {
					const from, to = "tier: a", "tier: b"
					var kills sync.WaitGroup
					slots := make(chan struct{}, 3) // more would crowd out the controllers on a busy machine
					for n := range e.migrateOnce(kind, from, to, 0) {
						slots <- struct{}{}
						kills.Go(func() {
							defer func() { <-slots }()
							e.Run(fmt.Sprint("killed after write ", n+1), func(t *testing.T) { newManifestEnv(t, c).migrateOnce(kind, from, to, n+1) })
						})
					}
					kills.Wait()
				})
			}
			wg.Wait()
		})
	}
}

// manifestWatch feeds f every event after a resourceVersion, until the test ends.
func manifestWatch(t *testing.T, version string, open cache.WatchFuncWithContext, f func(watch.Event)) {
	// A busy server drops a watch that falls behind.
	w, err := watchtools.NewRetryWatcherWithContext(t.Context(), version, &cache.ListWatch{WatchFuncWithContext: open})
	harness.Must(t, err)
	var wg sync.WaitGroup
	wg.Go(func() {
		for event := range w.ResultChan() {
			f(event)
		}
		if t.Context().Err() == nil {
			t.Error("a watch ended early")
		}
	})
	t.Cleanup(func() { w.Stop(); wg.Wait() })
}

// manifestReadyPods plays the scheduler and the kubelet: each new pod gets a Node and an address, and is ready.
func manifestReadyPods(t *testing.T, c *harness.Cluster) {
	none, err := c.Client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
	harness.Must(t, err)
	started := map[string]int{}
	var calls sync.WaitGroup // so that no pod queues behind another test's
	t.Cleanup(calls.Wait)
	manifestWatch(t, none.ResourceVersion, c.Client.CoreV1().Pods("").Watch, func(event watch.Event) {
		pod, ok := event.Object.(*corev1.Pod)
		if !ok {
			return
		}
		// These calls fail only for a pod that is gone again.
		ctx, pods := t.Context(), c.Client.CoreV1().Pods(pod.Namespace)
		if event.Type == watch.Added {
			node := "node-1"
			if affinity := pod.Spec.Affinity; affinity != nil { // a DaemonSet's pod
				node = affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields[0].Values[0]
			}
			started[pod.Namespace]++
			status := fmt.Sprintf(`{"status":{"phase":"Running","podIP":"192.0.2.%d","conditions":[{"type":"Ready","status":"True"}]}}`, started[pod.Namespace])
			calls.Go(func() {
				_ = pods.Bind(ctx, &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Name: node}}, metav1.CreateOptions{})
				_, _ = pods.Patch(ctx, pod.Name, types.MergePatchType, []byte(status), metav1.PatchOptions{}, "status")
			})
		} else if event.Type == watch.Modified && pod.DeletionTimestamp != nil {
			calls.Go(func() {
				_ = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64), Preconditions: &metav1.Preconditions{UID: &pod.UID}})
			})
		}
	})
}

// core returns a client that does not log the deprecation of Endpoints.
func (e *manifestEnv) core() corev1client.CoreV1Interface {
	config := rest.CopyConfig(e.c.Config)
	config.WarningHandler = rest.NoWarnings{}
	return corev1client.NewForConfigOrDie(config)
}

func manifestIsReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning
}

// settled waits until the workload has rolled out to two ready pods behind the
// Service, with nothing unowned, and returns the pods' uids.
func (e *manifestEnv) settled(workload string) (uids []string) {
	e.Helper()
	harness.Eventually(e, func() error {
		live := e.get(workload)
		number := func(name string) int64 {
			n, _, _ := unstructured.NestedInt64(live.Object, "status", name)
			return n
		}
		if number("observedGeneration") != live.GetGeneration() || number("updatedReplicas")+number("updatedNumberScheduled") != 2 {
			return fmt.Errorf("status: %v", live.Object["status"])
		}
		pods, err := e.c.Client.CoreV1().Pods(e.ns).List(e.Context(), metav1.ListOptions{})
		harness.Must(e, err)
		uids = nil
		for _, pod := range pods.Items {
			if uids = append(uids, string(pod.UID)); !manifestIsReady(&pod) || metav1.GetControllerOf(&pod) == nil || len(pods.Items) != 2 {
				return fmt.Errorf("%s, one of %d pods: ready %t, owners %v", pod.Name, len(pods.Items), manifestIsReady(&pod), pod.OwnerReferences)
			}
		}
		sets, err := e.c.Client.AppsV1().ReplicaSets(e.ns).List(e.Context(), metav1.ListOptions{})
		harness.Must(e, err)
		for _, set := range sets.Items {
			if !metav1.IsControlledBy(&set, live) {
				return fmt.Errorf("the ReplicaSet %s is unowned", set.Name)
			}
		}
		endpoints, err := e.core().Endpoints(e.ns).Get(e.Context(), "web", metav1.GetOptions{})
		if err != nil || len(endpoints.Subsets) != 1 || len(endpoints.Subsets[0].Addresses) != 2 {
			return fmt.Errorf("endpoints: %v, %v", endpoints, err)
		}
		return nil
	})
	return uids
}

// neverDown fails the test if ready pods or endpoints reach zero, however briefly.
func (e *manifestEnv) neverDown() {
	core := e.core()
	pods, err := core.Pods(e.ns).List(e.Context(), metav1.ListOptions{})
	harness.Must(e, err)
	ready := map[types.UID]bool{}
	for _, pod := range pods.Items {
		ready[pod.UID] = true
	}
	manifestWatch(e.T, pods.ResourceVersion, core.Pods(e.ns).Watch, func(event watch.Event) {
		if pod, ok := event.Object.(*corev1.Pod); ok {
			if ready[pod.UID] = true; event.Type == watch.Deleted || !manifestIsReady(pod) {
				delete(ready, pod.UID)
			}
			if len(ready) == 0 {
				e.Error("no pod was ready")
			}
		}
	})
	endpoints, err := core.Endpoints(e.ns).List(e.Context(), metav1.ListOptions{})
	harness.Must(e, err)
	manifestWatch(e.T, endpoints.ResourceVersion, core.Endpoints(e.ns).Watch, func(event watch.Event) {
		if ep, ok := event.Object.(*corev1.Endpoints); ok && (len(ep.Subsets) == 0 || len(ep.Subsets[0].Addresses) == 0) { //nolint:staticcheck // 1.18 has no EndpointSlice v1
			e.Error("the Service had no endpoint")
		}
	})
}

// migrateOnce takes a running workload through a migration and the upgrade after
// it. The first run dies once that many writes are committed, unless that is
// zero. Earlier releases leave revisions behind. It returns that run's number of writes.
func (e *manifestEnv) migrateOnce(kind, from, to string, dieAfter int, earlier ...string) int {
	// On 1.18 a DaemonSet adopts the orphaned revisions of every namespace, so each test needs its own labels.
	from, to = "app: "+e.ns+", "+from, "app: "+e.ns+", "+to
	docs := func(selector, container string) []string {
		workload := manifestWorkload(kind, selector, selector, container)
		if kind == "StatefulSet" {
			workload += "\n  volumeClaimTemplates:\n  - metadata: {name: data, labels: {" + selector + "}}\n" +
				"    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
		}
		return []string{workload, manifestService(selector)}
	}
	before, after := docs(from, "args: ['a && b']"), docs(to, "args: [new]")
	for _, container := range earlier {
		e.apply(manifest.Options{}, "0 failed", docs(from, container)...)
		e.settled(before[0])
	}
	e.apply(manifest.Options{}, "0 failed", before...)
	e.patch("other", before[0], `{"metadata":{"labels":{"theirs":"x"}}}`)
	pods := e.settled(before[0])
	e.neverDown()

	ctx, die := context.WithCancel(e.Context())
	defer die()
	var mu sync.Mutex
	var writes atomic.Int32
	config := e.through(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		mu.Lock()
		defer mu.Unlock()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		reply, err := next.RoundTrip(r)
		if err == nil && reply.StatusCode < 300 && manifestIsWrite(r) && int(writes.Add(1)) == dieAfter {
			reply.Body.Close()
			die()
			return nil, ctx.Err()
		}
		return reply, err
	})
	_, _, err := e.client(config, manifest.Options{}).Migrate(ctx, e.load(after...))
	if dieAfter > 0 {
		if !errors.Is(err, context.Canceled) {
			e.Fatalf("the run was not killed: %v", err)
		}
		// An apply in between must not start a second set of pods.
		if _, err := e.client(e.user.Config, manifest.Options{DryRun: true}).Apply(e.Context(), e.load(after...)); err == nil {
			e.wantField(after[0], "spec.selector.matchLabels", "{"+to+"}")
		}
		_, _, err = e.client(e.user.Config, manifest.Options{}).Migrate(e.Context(), e.load(after...))
	}
	harness.Must(e, err)

	if got := e.settled(after[0]); !slices.Equal(got, pods) {
		e.Errorf("the pods changed from %v to %v", pods, got)
	}
	e.wantField(after[0], "spec.selector.matchLabels", "{"+to+"}")
	secrets, err := e.c.Client.CoreV1().Secrets(e.ns).List(e.Context(), metav1.ListOptions{})
	if err != nil || len(secrets.Items) > 0 {
		e.Errorf("the record is left behind: %v", err)
	}

	e.apply(manifest.Options{}, "0 failed", after...)
	if dieAfter == 0 {
		if got := e.settled(after[0]); slices.ContainsFunc(got, func(uid string) bool { return slices.Contains(pods, uid) }) {
			e.Error("the upgrade did not replace the pods")
		}
	}
	e.wantField(after[0], "metadata.labels", "{theirs: x}")
	e.wantField(after[0], "spec.template.metadata.labels", "{"+to+"}")
	e.wantField(after[1], "spec.selector", "{"+to+"}")
	return int(writes.Load())
}

// manifestIsWrite is false for a read and for a dry run.
func manifestIsWrite(r *http.Request) bool {
	return r.Method != http.MethodGet && !r.URL.Query().Has("dryRun")
}

// manifestKustomizeUpgrade is the upgrade of a project whose commonLabels put its version into every selector.
func manifestKustomizeUpgrade(e *manifestEnv) {
	web := manifestDeployment("ports: [{containerPort: 80}]")
	build := func(version, kustomization string) string {
		dir := e.TempDir()
		for name, text := range map[string]string{
			"kustomization.yaml": e.text("namespace: NS\nresources: [app.yaml]\nimages: [{name: example.com/web, newTag: " + version + "}]\n" + kustomization),
			"app.yaml": e.text("apiVersion: v1\nkind: Namespace\nmetadata: {name: NS}", manifestConfigMap("settings", "data: {release: "+version+"}"),
				"apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\nspec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}",
				manifestService("app: web"), web),
		} {
			harness.Must(e, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		}
		return harness.Run(e, harness.Tool(e, "kustomize"), "build", dir).Success(e)
	}
	plugin := func(stdin string, args ...string) harness.Result {
		cmd := harness.Command(harness.Build(e, "kubectl-meta"), append(args, "--kubeconfig", e.user.Kubeconfig, "-f", "-")...)
		cmd.Stdin = strings.NewReader(stdin)
		return harness.StartCmd(e, cmd).Wait(e)
	}
	v1 := build("v1", "commonLabels: {app.kubernetes.io/version: v1}")
	v2 := build("v2", "commonLabels: {app.kubernetes.io/version: v2}")
	fixed := build("v3", "commonAnnotations: {app.kubernetes.io/version: v3}")
	e.c.Kubectl(e, "apply", "--validate=false", "-f", harness.File(e, "v1.yaml", v1)).Success(e)
	e.settled(web)
	e.neverDown()

	// First the release that only changes the version, then the one that moves it to an annotation.
	for _, upgrade := range []string{v2, fixed} {
		before := e.writes()
		for _, command := range []string{"check", "apply"} {
			if r := plugin(upgrade, command); r.Code != 1 || !strings.Contains(r.Stdout+r.Stderr, "is immutable, and the manifest") {
				e.Fatalf("%s: %s\nwant a refusal", command, r)
			}
		}
		if steps := plugin(upgrade, "migrate-selector", "--dry-run").Success(e); !strings.Contains(steps, "delete the Deployment, and leave its pods running") {
			e.Errorf("the dry run printed:\n%s", steps)
		}
		if n := e.writes() - before; n != 0 {
			e.Fatalf("%d writes from a check, a refused apply and a dry run", n)
		}
		plugin(upgrade, "migrate-selector").Success(e)
		plugin(upgrade, "apply").Success(e)
		e.settled(web)
	}
	e.wantField(web, "spec.selector.matchLabels", "{app: web}")
	e.wantField(web, "spec.template.metadata.labels", "{app: web}")
	e.wantField(web, "spec.template.metadata.annotations", "{app.kubernetes.io/version: v3}")
	e.wantField(manifestService(""), "spec.selector", "{app: web}")
	e.wantField(manifestConfigMap("settings", ""), "metadata.labels", "null")
}

func manifestRefusedMigrations(e *manifestEnv) {
	const from, to = "app: web, tier: a", "app: web, tier: b"
	web := func(selector string) string { return manifestWorkload("Deployment", selector, selector, "") }
	e.apply(manifest.Options{}, "2 created", web(from), manifestService(from))
	e.settled(web(from))
	refuse := func(user *harness.User, rule manifest.Rule, phrase string, docs ...string) {
		e.Helper()
		before := len(e.c.Audit(e, user).Writes())
		harness.Eventually(e, func() error { // the controller may still be catching up with a patch
			_, _, err := e.client(user.Config, manifest.Options{}).Migrate(e.Context(), e.load(docs...))
			if err != nil && strings.Contains(err.Error(), "has not seen") {
				return err
			}
			e.wantFinding(err, rule, phrase)
			return nil
		})
		if n := len(e.c.Audit(e, user).Writes()) - before; n != 0 {
			e.Errorf("%d writes before the refusal %q", n, phrase)
		}
	}
	with := func(doc, phrase string, docs ...string) {
		e.Helper()
		e.create("other", doc)
		refuse(e.user, manifest.RuleMigration, phrase, docs...)
		client, o := e.resource(doc)
		harness.Must(e, client.Delete(e.Context(), o.GetName(), metav1.DeleteOptions{}))
	}
	refuse(e.user, manifest.RuleMigration, "Service web selects on a label that changes", web(to))
	refuse(e.c.NewUser(e, harness.Rule("*", "*", "get", "list", "patch", "delete"), harness.Rule("", "secrets", "create")),
		manifest.RuleDenied, `cannot create resource "deployments"`, web("app: web"))
	with("apiVersion: v1\nkind: Pod\nmetadata: {name: debug, labels: {app: web}}\nspec: {containers: [{name: c, image: i}]}", "Pod debug", web("app: web"))
	with("apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: only-a}\nspec: {podSelector: {matchLabels: {tier: a}}}", "NetworkPolicy only-a", web(to), manifestService(to))
	with(manifestPolicy("{podSelector: {matchLabels: {tier: b}}}"), "NetworkPolicy guard", web(to), manifestService(to))
	with(manifestPolicy("{podSelector: {}, egress: [{to: [{podSelector: {matchLabels: {tier: b}}}]}]}"), "NetworkPolicy guard", web(to), manifestService(to))
	with(strings.Replace(manifestService("tier: b"), "{name: web}", "{name: green}", 1), "Service green selects on a label that changes", web(to), manifestService(to))
	with(strings.NewReplacer("{name: web}", "{name: canary}", "replicas: 2", "replicas: 0").Replace(web("app: web, tier: c")), "canary", web("app: web"))

	stopped := strings.NewReplacer("{name: web}", "{name: rival}", "replicas: 2", "replicas: 0", "Deployment", "ReplicationController", "apps/v1", "v1", "{matchLabels: {tier: b}}", "{tier: b}")
	with(stopped.Replace(web("tier: b")), "ReplicationController rival would select the same pods", web(to), manifestService(to))
	refuse(e.user, manifest.RuleMigration, "Deployment new would select the same pods", web("tier: a"), strings.Replace(web("app: web"), "{name: web}", "{name: new}", 1))
	blue := strings.Replace(manifestService("tier: a"), "{name: web}", "{name: blue}", 1)
	with(blue, "Service blue needs the label", web(to), manifestService(to), blue)
	with("apiVersion: v1\nkind: Secret\nmetadata: {name: kubemeta-migration-deployment-web}", "not a record", web("app: web"))
	if e.c.Minor >= 27 {
		set := strings.Replace(manifestWorkload("StatefulSet", "db: a", "db: a", ""), "replicas: 2", "replicas: 0", 1)
		with(set+"\n  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}", "volume claims", strings.ReplaceAll(set, "db: a", "db: b"))
	}
	owner := fmt.Sprintf(`{"apiVersion":"v1","kind":"Service","name":"web","uid":%q,"controller":true}`, e.get(manifestService("")).GetUID())
	e.patch("other", web(from), `{"metadata":{"ownerReferences":[`+owner+`]}}`)
	refuse(e.user, manifest.RuleMigration, "controlled by Service web", web("tier: a"))
	e.patch("other", web(from), `{"metadata":{"ownerReferences":null}}`)

	job := manifestWorkload("Job", "job: a", "job: a", "")
	with(job, "only a Deployment", strings.ReplaceAll(job, "job: a", "job: b"))
	e.patch("other", web(from), `{"metadata":{"finalizers":["example.com/keep"]}}`)
	refuse(e.user, manifest.RuleMigration, "finalizers", web("tier: a"))
	e.patch("other", web(from), `{"metadata":{"finalizers":null},"spec":{"paused":true,"template":{"metadata":{"labels":{"next":"x"}}}}}`)
	refuse(e.user, manifest.RuleMigration, "rollout is under way", web("tier: a"))
}

// manifestChangeOfMind interrupts migrations, and comes back with other manifests.
func manifestChangeOfMind(e *manifestEnv) {
	const from = "app: web, debug: x"
	before := manifestWorkload("Deployment", from, from, "")
	after := strings.Replace(manifestDeployment(""), "{matchLabels: {app: web}}",
		"{matchExpressions: [{key: app, operator: In, values: [web, www]}, {key: debug, operator: DoesNotExist}]}", 1)
	e.apply(manifest.Options{}, "2 created", before, manifestService("app: web"))
	pods := e.settled(before)
	e.neverDown()
	migrate := func(doc, atStep string, meddle func(kill func())) ([]manifest.Migration, error) {
		var killed atomic.Bool
		config := e.through(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
			if killed.Load() {
				return nil, context.Canceled
			}
			return next.RoundTrip(r)
		})
		migrations, _, err := e.client(config, manifest.Options{OnStep: func(_ manifest.Ref, step string) {
			if meddle != nil && strings.HasPrefix(step, atStep) {
				meddle(func() { killed.Store(true) })
			}
		}}).Migrate(e.Context(), e.load(doc))
		return migrations, err
	}

	// An edit between the save and the delete would be lost.
	_, err := migrate(after, "delete the Deployment", func(func()) { e.patch("other", before, `{"metadata":{"labels":{"late":"x"}}}`) })
	e.wantFinding(err, manifest.RuleMigration, "was changed while")
	if migrations, err := migrate(before, "", nil); err != nil || len(migrations) != 1 || migrations[0].Done != 1 {
		e.Errorf("giving up: %+v, %v, want the record deleted and no more", migrations, err)
	}

	_, err = migrate(after, "create the Deployment", func(kill func()) { kill() })
	e.wantFinding(err, manifest.RuleMigration, "stopped at: create the Deployment", "may be deleted")
	e.refuse(manifest.Options{}, manifest.RuleMigration, []string{"interrupted"}, after)
	_, err = migrate(manifestDeployment(""), "", nil)
	e.wantFinding(err, manifest.RuleMigration, "finish that one first")
	if migrations, err := migrate(after, "", nil); err != nil || !migrations[0].Resumed {
		e.Fatalf("resuming: %+v, %v", migrations, err)
	}
	if got := e.settled(after); !slices.Equal(got, pods) {
		e.Errorf("the pods changed from %v to %v", pods, got)
	}
	e.wantField(after, "metadata.labels", "{late: x}")
	e.apply(manifest.Options{}, "1 unchanged", after)
}
