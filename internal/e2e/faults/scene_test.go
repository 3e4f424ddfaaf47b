package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/kubemeta/kubemeta/apply"
	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

const (
	domain = "faults.example.com" // of the keys that programs are told to write
	rack   = domain + "/rack"
	hall   = domain + "/hall"
	row    = domain + "/row"

	sceneKey = "faults.test/scene"
	pool     = "other.example.com/pool" // someone else's label, which the controller's rule matches
)

var (
	standard = labels{rack: "b12", hall: "north"}
	gate     = corev1.Taint{Key: domain + "/unlabeled", Effect: corev1.TaintEffectNoSchedule}

	// background is for requests that must also work during a test's clean-up.
	background = context.Background()
)

// A scene is one test's Nodes, its proxy and its watcher.
type scene struct {
	*harness.Cluster
	t       *testing.T
	node    string   // the first of nodes, which also names the scene
	nodes   []string // those that exist
	proxy   *proxy
	watcher *watcher
	edits   atomic.Int64
	given   labels // all that controllers have been configured with

	// These are for the programs that start next.
	server *rest.Config // the proxy by default
	gated  bool         // they are configured to lift gate
}

// newScene returns a scene with one Node, in which standard is wanted. The proxy
// acts as the administrator, so nothing but the program stops an object being created.
func newScene(t *testing.T, c *harness.Cluster) *scene {
	s := &scene{Cluster: c, t: t, node: harness.Name(t), given: labels{}, watcher: &watcher{wanted: standard, last: map[string]*corev1.Node{}}}
	s.actAs(c.Config)

	nodes := c.Client.CoreV1().Nodes()
	list, err := nodes.List(background, metav1.ListOptions{LabelSelector: s.selector()})
	harness.Must(t, err)
	ctx, stop := context.WithCancel(background)
	go s.watcher.follow(ctx, nodes, list, s.selector())
	t.Cleanup(func() {
		defer stop()
		if !t.Failed() {
			s.catchUp()
		}
		for _, violation := range s.watcher.drain() {
			t.Error(violation)
		}
		// The test may have killed the server.
		_ = nodes.DeleteCollection(background, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: s.selector()})
	})
	s.create(s.node)
	return s
}

func (s *scene) selector() string { return sceneKey + "=" + s.node }

// actAs replaces the proxy with one that has other credentials.
func (s *scene) actAs(config *rest.Config) {
	s.proxy = newProxy(s.t, config, s.selector())
	s.server = s.proxy.config
}

// nextMark has one width, so that it fits on a Node whose annotations are full.
func (s *scene) nextMark() string { return fmt.Sprintf("%09d", s.edits.Add(1)) }

// create registers a Node that has a label, an annotation and a taint of someone else's.
func (s *scene) create(name string, taints ...corev1.Taint) {
	s.t.Helper()
	added := metav1.Now()
	node := harness.Node(name, append(taints, corev1.Taint{Key: pool, Value: "blue", Effect: corev1.TaintEffectNoExecute, TimeAdded: &added})...)
	node.Labels[sceneKey], node.Labels[pool] = s.node, "blue"
	node.Annotations[markKey], node.Annotations[pool] = s.nextMark(), "theirs"
	_, err := s.Client.CoreV1().Nodes().Create(background, node, metav1.CreateOptions{})
	harness.Must(s.t, err)
	s.nodes = append(s.nodes, name)
}

// grow adds Nodes until there are n.
func (s *scene) grow(n int) {
	s.t.Helper()
	for len(s.nodes) < n {
		s.create(fmt.Sprintf("%s-%03d", s.node, len(s.nodes)))
	}
}

func (s *scene) remove(name string) {
	s.t.Helper()
	harness.Must(s.t, s.Client.CoreV1().Nodes().Delete(background, name, metav1.DeleteOptions{}))
	s.nodes = slices.DeleteFunc(s.nodes, func(n string) bool { return n == name })
}

func (s *scene) recreate(name string, taints ...corev1.Taint) {
	s.t.Helper()
	s.remove(name)
	s.create(name, taints...)
}

// useGate registers the first Node anew with the startup taint, for programs to lift.
func (s *scene) useGate() {
	s.t.Helper()
	s.gated = true
	s.recreate(s.node, gate)
}

func (s *scene) get() *corev1.Node {
	s.t.Helper()
	return s.GetNode(s.t, s.node)
}

// An edit is a merge patch of a test's own. A nil value removes its key.
type edit struct {
	labels, annotations map[string]any
	taints              []corev1.Taint
}

// try makes an edit, and returns its mark. It may be called from any goroutine.
func (s *scene) try(name string, e edit) (mark string, err error) {
	mark = s.nextMark()
	annotations := map[string]any{markKey: mark}
	maps.Copy(annotations, e.annotations)
	metadata := map[string]any{"annotations": annotations}
	body := map[string]any{"metadata": metadata}
	if e.labels != nil {
		metadata["labels"] = e.labels
	}
	if e.taints != nil {
		body["spec"] = map[string]any{"taints": e.taints}
	}
	_, err = s.Client.CoreV1().Nodes().Patch(background, name, types.MergePatchType, []byte(toJSON(body)), metav1.PatchOptions{})
	return mark, err
}

// edit changes the first Node.
func (s *scene) edit(e edit) {
	s.t.Helper()
	_, err := s.try(s.node, e)
	harness.Must(s.t, err)
}

func (s *scene) setLabel(key string, value any) {
	s.t.Helper()
	s.edit(edit{labels: map[string]any{key: value}})
}

func (s *scene) setAnnotation(key string, value any) {
	s.t.Helper()
	s.edit(edit{annotations: map[string]any{key: value}})
}

// catchUp returns once the watcher has checked everything that has happened so far.
func (s *scene) catchUp() {
	s.t.Helper()
	if len(s.nodes) == 0 {
		return
	}
	mark, err := s.try(s.nodes[0], edit{})
	harness.Must(s.t, err)
	await(s.t, "the watcher", func() bool { return s.watcher.mark(s.nodes[0]) == mark })
}

// want tells the watcher which labels must not be lost from now on.
func (s *scene) want(wanted labels) {
	s.t.Helper()
	s.catchUp()
	s.watcher.mu.Lock()
	defer s.watcher.mu.Unlock()
	s.watcher.wanted = wanted
}

// holds returns an error unless every Node has exactly the wanted labels in
// domain, each in a ledger, and no startup taint.
func (s *scene) holds(wanted labels) error {
	list, err := s.Client.CoreV1().Nodes().List(background, metav1.ListOptions{LabelSelector: s.selector()})
	if err != nil {
		return err
	}
	if len(list.Items) != len(s.nodes) {
		return fmt.Errorf("there are %d Nodes, want %d", len(list.Items), len(s.nodes))
	}
	for _, node := range list.Items {
		if err := errors.Join(wanted.check(&node), agreesWithLedgers(&node)); err != nil {
			return err
		}
		for key := range node.Labels {
			if _, ok := wanted[key]; !ok && strings.HasPrefix(key, domain+"/") {
				return fmt.Errorf("%s still has %s", node.Name, key)
			}
		}
		if gated(&node) {
			return fmt.Errorf("%s still has the startup taint", node.Name)
		}
	}
	return nil
}

// agreesWithLedgers checks that the labels in domain are those that the ledgers list.
func agreesWithLedgers(node *corev1.Node) error {
	owners, err := apply.Owners(node)
	for key := range node.Labels {
		if strings.HasPrefix(key, domain+"/") && owners[apply.Key{Name: key}] == "" {
			return fmt.Errorf("no ledger on %s lists %s", node.Name, key)
		}
	}
	for key := range owners {
		if _, present := node.Labels[key.Name]; !present && key.Kind == apply.KindLabel && strings.HasPrefix(key.Name, domain+"/") {
			return fmt.Errorf("a ledger on %s lists the absent %s", node.Name, key.Name)
		}
	}
	return err
}

// converge waits until holds is true, and returns how long that took.
func (s *scene) converge(wanted labels) time.Duration {
	s.t.Helper()
	start := time.Now()
	harness.Eventually(s.t, func() error { return s.holds(wanted) })
	return time.Since(start).Round(time.Millisecond)
}

// churn writes the first Node's status every 20 ms until stop is called.
func (s *scene) churn() (stop func()) {
	ctx, cancel := context.WithCancel(background)
	var running sync.WaitGroup
	running.Go(func() {
		for i, tick := 0, time.Tick(20*time.Millisecond); ctx.Err() == nil; i++ {
			status := fmt.Appendf(nil, `{"status":{"nodeInfo":{"bootID":"%d"}}}`, i)
			if _, err := s.Client.CoreV1().Nodes().Patch(background, s.node, types.MergePatchType, status, metav1.PatchOptions{}, "status"); err != nil {
				s.t.Errorf("writing the status: %v", err)
				return
			}
			<-tick
		}
	})
	stop = func() { cancel(); running.Wait() }
	s.t.Cleanup(stop)
	return stop
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	harness.Eventually(t, func() error {
		if !done() {
			return errors.New("waiting for " + what)
		}
		return nil
	})
}

func toJSON(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}
