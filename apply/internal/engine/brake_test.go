package engine

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kubemeta/kubemeta/apply"
	"github.com/kubemeta/kubemeta/internal/nodes"
)

const (
	role  = "example.com/role"
	taint = "example.com/drain"
)

var (
	nothing  = apply.Group{}
	withRole = apply.Group{Labels: map[string]string{role: "a"}}
)

func tainted(effect string) apply.Group {
	return apply.Group{Taints: []apply.Taint{{Key: taint, Effect: effect}}}
}

// A brakeTest is a fleet in memory. Its goal gives Nodes in the pool "changed" something new.
type brakeTest struct {
	*testing.T
	*brake
	nodes []*nodes.Node
}

func newBrakeTest(t *testing.T, size, changed int, before, after apply.Group, confirm ...string) *brakeTest {
	reach := apply.Reach{Prefixes: []string{"example.com/"}, Taints: []string{"example.com/"}}
	applier, err := apply.New(apply.Config{Owner: "example.com/test", Reach: reach})
	if err != nil {
		t.Fatal(err)
	}
	b := &brakeTest{T: t, brake: newBrake(&Goal{
		Applier: applier, Reach: reach, Confirm: confirm, WritesTaints: len(after.Taints) > 0,
		Obstacles: func(node *nodes.Node, _ apply.Key) string { return node.Labels["pool"] },
		Want: func(node *nodes.Node, _ Owned) Wish {
			group := before
			if strings.HasPrefix(node.Labels["pool"], "changed") {
				group = after
			}
			group.Taints = slices.Clone(group.Taints)
			return Wish{Groups: []apply.Group{group}}
		},
	}, func() {})}
	for i := range size {
		node := &nodes.Node{Spec: &nodes.Spec{}}
		node.Name, node.Labels = fmt.Sprintf("n%03d", i), map[string]string{}
		b.apply(node, before)
		if i < changed {
			node.Labels["pool"] = "changed"
		}
		b.nodes = append(b.nodes, node)
	}
	return b
}

func (b *brakeTest) apply(node *nodes.Node, groups ...apply.Group) (changes []apply.Change) {
	plan, err := b.goal.Applier.Plan(node, groups...)
	if err != nil {
		b.Fatal(err)
	}
	plan.Mutate(node)
	for _, c := range plan.Changes {
		if c.Kind == apply.KindTaint {
			key, effect, _ := strings.Cut(c.Name, ":")
			node.Spec.Taints = nil
			if c.Action != apply.Removed {
				node.Spec.Taints = []nodes.Taint{{Key: key, Effect: effect}}
			}
		}
	}
	return plan.Changes
}

func (b *brakeTest) countAll(room int) (parked int) {
	for _, node := range b.nodes {
		if b.count(node, nil, room) {
			parked++
		}
	}
	b.endList()
	return parked
}

// expect makes a pass over every Node, and checks how many change and on how many a key is held.
func (b *brakeTest) expect(wantChanged, wantHeld int) {
	b.Helper()
	changed, held := 0, 0
	for _, node := range b.nodes {
		owned := b.goal.OwnedOn(node, nil)
		wish := b.goal.Want(node, owned)
		b.restrain(node, owned, &wish)
		changed += min(len(b.apply(node, wish.Groups...)), 1)
	}
	holds, _, _ := b.holds()
	for _, hold := range holds {
		held += hold.Nodes
		if line := "confirm: [" + confirmName(hold.Key) + "]"; hold.Confirm != line || !strings.HasSuffix(hold.Reason, line) {
			b.Errorf("the hold does not give the line to add: %+v", hold)
		}
	}
	if changed != wantChanged || held != wantHeld {
		b.Errorf("%d Nodes changed and %d are held, want %d and %d", changed, held, wantChanged, wantHeld)
	}
}

func TestBrakeHoldsOnlyMassiveLosses(t *testing.T) {
	text := apply.Group{TextLabels: map[string]string{role: strings.Repeat("long text ", 20)}}
	for name, tc := range map[string]struct {
		size, changed int
		before, after apply.Group
		confirm       string
		held          bool
		unneeded      string
	}{
		"the only Node":         {1, 1, withRole, nothing, "", true, ""},
		"both Nodes":            {2, 2, withRole, nothing, "", true, ""},
		"two of three":          {3, 2, withRole, nothing, "", false, ""},
		"over a tenth":          {29, 3, withRole, nothing, "", true, ""},
		"a tenth":               {30, 3, withRole, nothing, "", false, ""},
		"an addition":           {5, 5, nothing, withRole, "", false, ""},
		"a new value":           {5, 5, withRole, apply.Group{Labels: map[string]string{role: "b"}}, "", false, ""},
		"an annotation":         {5, 5, apply.Group{Annotations: withRole.Labels}, nothing, "", true, ""},
		"a label with its text": {5, 5, text, nothing, "", true, ""},
		"a taint that goes":     {5, 5, tainted("NoSchedule"), nothing, "", true, ""},
		"a new NoSchedule":      {5, 5, nothing, tainted("NoSchedule"), "", false, ""},
		"a new NoExecute":       {29, 3, nothing, tainted("NoExecute"), "", true, ""},
		"a few NoExecute":       {30, 3, nothing, tainted("NoExecute"), "", false, ""},
		"confirmed":             {5, 5, withRole, nothing, role, false, ""},
		"all confirmed":         {5, 5, withRole, nothing, "*", false, ""},
		"a taint confirmed":     {5, 5, nothing, tainted("NoExecute"), taint, false, ""},
		"with its effect":       {5, 5, nothing, tainted("NoExecute"), taint + ":NoExecute", false, ""},
		"with another effect":   {5, 5, nothing, tainted("NoExecute"), taint + ":NoSchedule", true, taint + ":NoSchedule"},
		"another key confirmed": {5, 5, withRole, nothing, "other", true, "other"},
		"confirmed in vain":     {30, 1, withRole, nothing, role, false, role},
		"all confirmed in vain": {5, 0, withRole, nothing, "*", false, ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBrakeTest(t, tc.size, tc.changed, tc.before, tc.after, strings.Fields(tc.confirm)...)
			b.countAll(math.MaxInt)
			if _, unneeded := b.decide(); strings.Join(unneeded, " ") != tc.unneeded {
				t.Errorf("unneeded: %q", unneeded)
			}
			if tc.held {
				b.expect(0, tc.changed)
			} else {
				b.expect(tc.changed, 0)
			}
		})
	}
}

func TestBrakeTakesNothingAwayUntilItHasDecided(t *testing.T) {
	b := newBrakeTest(t, 30, 3, withRole, nothing)
	if parked := b.countAll(1); parked != 1 {
		t.Errorf("%d Nodes are parked in room for one", parked)
	}
	b.expect(0, 0)
	if waiting, _ := b.decide(); !slices.Equal(waiting, []string{"n000", "n001", "n002"}) {
		t.Errorf("waiting: %q", waiting)
	}
	b.expect(3, 0)
}

func TestBrakeLetsTheRestGoAhead(t *testing.T) {
	after := tainted("NoExecute")
	after.Labels = map[string]string{"example.com/new": "a"}
	b := newBrakeTest(t, 5, 5, withRole, after)
	b.countAll(math.MaxInt)
	b.decide()
	b.expect(5, 10)
	if node := b.nodes[0]; node.Labels[role] == "" || node.Labels["example.com/new"] == "" || node.Tainted(taint) {
		t.Errorf("labels %v, taints %v", node.Labels, node.Spec.Taints)
	}
}

func TestBrakeFollowsANodesOwnLabels(t *testing.T) {
	b := newBrakeTest(t, 6, 5, withRole, nothing)
	b.countAll(math.MaxInt)
	b.decide()
	b.nodes[0].Labels["unrelated"] = "x"
	b.expect(0, 5)
	b.nodes[5].Labels["pool"] = "changed" // It was not among the held.
	b.expect(1, 5)
	b.nodes[0].Labels["pool"] = "changed again" // It has a reason of its own now.
	b.expect(1, 4)
	b.nodes[1].Labels["pool"] = "" // The key is wanted again,
	b.expect(0, 3)
	b.nodes[1].Labels["pool"] = "changed" // so this loss is a new one.
	b.expect(1, 3)
	b.forget(b.nodes[2].Name)
	b.nodes = slices.Delete(b.nodes, 2, 3)
	b.expect(0, 2)
}
