// Package engine keeps Nodes true to a goal. The agent and the controller only
// say what a Node should have: to the engine, an agent is a fleet of one.
// docs/architecture.md shows how its files fit together.
package engine

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemeta/kubemeta/apply"
	"github.com/kubemeta/kubemeta/internal/nodes"
	"github.com/kubemeta/kubemeta/labels"
)

// A Goal is one loaded configuration.
type Goal struct {
	Applier *apply.Applier
	// StartupTaint is the key of the taint to lift once a Node is complete, or "".
	StartupTaint string
	// WritesTaints is true if Want can give a taint, and MayOwnTaints if an earlier goal could.
	WritesTaints, MayOwnTaints bool
	// Want says what a Node should have. It is called again after a conflict.
	Want func(node *nodes.Node, owned Owned) Wish
	// Delay, if set, says how long the next pass should wait for Want to know more.
	Delay func() time.Duration
	// Amend, if set, may add to the report of a pass.
	Amend func(*apply.Report)
}

func (g *Goal) readsTaints() bool { return g.StartupTaint != "" || g.WritesTaints }

// A Wish is what one Node should have.
type Wish struct {
	Groups []apply.Group
	// WaitingFor completes "the startup taint stays until". It is empty if the taint may go.
	WaitingFor string
	// Err is a fault that holds some of the groups.
	Err error
}

// Owned is what the owner's ledger lists.
type Owned struct {
	Keys []apply.Key
}

// ownedOn reads the owner's ledger on a Node. If that has been lost, it reads
// the earlier copy, as [apply.Target.Since] does.
func (g *Goal) ownedOn(node, earlier metav1.Object) Owned {
	keys, _ := g.Applier.Owned(node)
	if len(keys) > 0 || earlier == nil || earlier.GetUID() != node.GetUID() {
		return Owned{Keys: keys}
	}
	keys, _ = g.Applier.Owned(earlier)
	others, _ := apply.Owners(node)
	return Owned{Keys: slices.DeleteFunc(keys, func(key apply.Key) bool { return others[key] != "" })}
}

// TaintKey returns the key of a configured startup taint, which people also
// write as they do for the kubelet: "key=value:Effect".
func TaintKey(taint string) (string, error) {
	if taint == "" {
		return "", nil
	}
	key, _, _ := strings.Cut(taint, ":")
	key, _, _ = strings.Cut(key, "=")
	return key, labels.ValidateKey(key)
}
