package faults

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

const heldNodes = "kubemeta_held_nodes"

func heldSample(kind, key, confirm string, nodes int) string {
	return fmt.Sprintf(`{confirm="confirm: [%s]",key=%q,kind=%q} %d`, confirm, key, kind, nodes)
}

// runDaemonSet has a real controller put a pod on each Node, selected by labels.
// The function that it returns counts how many of those pods have been deleted.
func (s *scene) runDaemonSet(selector labels) (deleted func() int) {
	s.t.Helper()
	s.StartControllerManager(s.t, "daemonset")
	s.StartScheduler(s.t)
	namespace, app := s.Namespace(s.t), map[string]string{"app": "storage"}
	_, err := s.Client.AppsV1().DaemonSets(namespace).Create(background, &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: "storage"},
		Spec: appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: app}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: app},
			Spec: corev1.PodSpec{
				NodeSelector: selector,
				Tolerations:  []corev1.Toleration{{Key: pool, Operator: corev1.TolerationOpExists}},
				Containers:   []corev1.Container{{Name: "app", Image: "app"}},
			},
		}},
	}, metav1.CreateOptions{})
	harness.Must(s.t, err)
	living := func() []corev1.Pod {
		list, err := s.Client.CoreV1().Pods(namespace).List(background, metav1.ListOptions{})
		harness.Must(s.t, err)
		return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil })
	}
	await(s.t, "a pod on each Node", func() bool { return len(living()) == len(s.nodes) })
	first := living()
	return func() (n int) {
		now := living()
		for _, pod := range first {
			if !slices.ContainsFunc(now, func(p corev1.Pod) bool { return p.UID == pod.UID }) {
				n++
			}
		}
		return n
	}
}

func TestTypoInAMatchDeletesNoPod(t *testing.T) {
	t.Parallel()
	size, racked := shortOrLong(30, 200), labels{rack: standard[rack]}
	s := newScene(t, harness.Private(t, harness.Options{NoAudit: true}))
	s.grow(size)
	r := s.replica(controller, rules(giving("racks", blue, racked)))
	s.converge(racked)
	deleted := s.runDaemonSet(racked)

	mistyped := rules(giving("racks", typo, racked), giving("halls", blue, labels{hall: standard[hall]}))
	advice := []string{fmt.Sprintf("from %d of the Nodes", size), "confirm: [" + rack + "]"}
	deletesNone := func(after string) {
		t.Helper()
		harness.Consistently(t, 2*time.Second, func() error { return s.holds(standard) })
		if n := deleted(); n != 0 {
			t.Fatalf("%d of %d pods were deleted after %s", n, size, after)
		}
	}
	isHeld := func(after string) {
		t.Helper()
		r.logs(advice...)
		r.measures(heldNodes, heldSample("label", rack, rack, size))
		s.hasEvent("RemovalHeld", advice...)
		s.converge(standard) // The addition goes ahead.
		deletesNone(after)
	}
	r.swap(mistyped)
	isHeld("a reload")
	r.restart()
	isHeld("a restart")

	once := s.replica(controllerOnce, mistyped).Wait(t)
	if once.Code != 1 || !strings.Contains(once.Stderr, advice[0]) || !strings.Contains(once.Stderr, advice[1]) {
		t.Errorf("a single run must exit with 1 and say %q, not: %v", advice, once)
	}
	deletesNone("a single run")

	// A Node that leaves the pool has a reason of its own to lose the label.
	s.want(labels{})
	s.setLabel(pool, "green")
	s.counts(rack, size-1)
	r.measures(heldNodes, heldSample("label", rack, rack, size-1))
	await(t, "that Node's pod to be deleted", func() bool { return deleted() == 1 })

	r.swap(mistyped + confirming(rack))
	s.counts(rack, 0)
	r.measures(heldNodes)
	await(t, "every pod to be deleted", func() bool { return deleted() == size })

	const stale = "nothing is held for this entry of confirm"
	if strings.Contains(r.Stderr(), stale) {
		t.Error("an entry that was needed drew a warning")
	}
	r.restart()
	r.logs(stale, "key="+rack)
}

func TestBrakeLetsSmallRemovalsGo(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		nodes, losers int
		isHeld        bool
	}{{2, 2, true}, {5, 2, false}, {29, 3, true}, {30, 3, false}} {
		parallel(t, fmt.Sprint(c.losers, "-of-", c.nodes), func(t *testing.T) {
			s, racked := newScene(t, harness.Newest(t)), labels{rack: standard[rack]}
			s.grow(c.nodes)
			s.want(labels{})
			r := s.replica(controller, rules(giving("racks", blue, racked)))
			s.converge(racked)

			others := fmt.Sprintf("%s notin (%s)", corev1.LabelHostname, strings.Join(s.nodes[:c.losers], ","))
			r.swap(rules(giving("racks", others, racked), giving("halls", blue, labels{hall: standard[hall]})))
			s.counts(hall, c.nodes)
			if c.isHeld {
				r.measures(heldNodes, heldSample("label", rack, rack, c.losers))
				s.counts(rack, c.nodes)
			} else {
				s.counts(rack, c.nodes-c.losers)
				r.measures(heldNodes)
			}
		})
	}
}

// The controller's own writes are no change of a Node's labels, and so end no hold.
func TestBrakeHoldsAlongAChainOfRules(t *testing.T) {
	t.Parallel()
	racked, halled := labels{rack: standard[rack]}, labels{hall: standard[hall]}
	halls := giving("halls", blue, halled)
	for name, c := range map[string]struct {
		before, after string
		wanted        labels
	}{
		"label-comes": {rules(giving("racks", blue, racked)), rules(halls, giving("racks", hall+"=nort", racked)), standard},
		"label-goes":  {rules(halls, giving("racks", hall, racked)), rules(giving("racks", hall, racked)) + confirming(hall), racked},
	} {
		parallel(t, name, func(t *testing.T) {
			s := newScene(t, harness.Newest(t))
			s.grow(5)
			s.want(racked)
			r := s.replica(controller, c.before)
			s.counts(rack, 5)
			r.swap(c.after)
			s.converge(c.wanted)
			harness.Consistently(t, time.Second, func() error { return s.holds(c.wanted) })
			r.measures(heldNodes, heldSample("label", rack, rack, 5))

			if name == "label-comes" { // A Node's own change is followed along the chain.
				s.want(labels{})
				s.setLabel(pool, "green")
				s.counts(rack, 4)
			}
		})
	}
}

func TestBrakeHoldsANewNoExecuteTaint(t *testing.T) {
	t.Parallel()
	const drain = domain + "/drain"
	s := newScene(t, harness.Newest(t))
	s.grow(5)
	config := "allow: [" + drain + "]\n" + rules(giving("racks", blue, standard))
	r := s.replica(controller, config)
	s.converge(standard)

	config += fmt.Sprintf("- {name: drain, labels: {%s: r1}, taints: [%q]}\n", row, drain+":NoExecute")
	r.swap(config)
	s.converge(standard.with(row, "r1"))
	for range 2 {
		r.measures(heldNodes, heldSample("taint", drain+":NoExecute", drain, 5))
		r.restart()
	}
	s.hasEvent("RemovalHeld", "on 5 of the Nodes", "confirm: ["+drain+"]")
	s.catchUp()
	if changes := s.watcher.drain(); changes != nil { // To the watcher, any new taint is a violation.
		t.Fatal(changes)
	}

	r.swap(config + confirming(drain))
	await(t, "the taint on every Node", func() bool {
		return !slices.ContainsFunc(s.nodes, func(name string) bool {
			return !slices.ContainsFunc(s.GetNode(t, name).Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == drain })
		})
	})
	s.catchUp()
	if changes := s.watcher.drain(); len(changes) != len(s.nodes) {
		t.Errorf("want one new taint on each Node, not: %v", changes)
	}
}

func TestBrakeAddsNoRequest(t *testing.T) {
	t.Parallel()
	s := newScene(t, harness.Private(t, harness.Options{NoAudit: true})) // A busy server may end a watch.
	s.grow(20)
	s.want(labels{})
	r := s.replica(controller, rules(giving("racks", blue, standard)))
	s.converge(standard)
	await(t, "the watch", func() bool { return len(s.proxy.seen(watches)) == 1 })

	mistyped := rules(giving("racks", typo, standard), giving("rows", blue, labels{row: "r1"}))
	// With or without a hold, a reload costs one list, one watch, and one patch for each Node.
	for _, step := range []struct {
		config string
		wanted labels
	}{{mistyped, standard.with(row, "r1")}, {mistyped + confirming("*"), labels{row: "r1"}}} {
		before := len(s.proxy.seen(read, watches, patch, dryRun, other))
		r.swap(step.config)
		s.converge(step.wanted)
		time.Sleep(time.Second)
		if got, want := len(s.proxy.seen(read, watches, patch, dryRun, other))-before, 2+len(s.nodes); got != want {
			t.Errorf("%d requests, want %d, for:\n%s", got, want, step.config)
		}
	}
}
