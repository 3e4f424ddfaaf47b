package engine

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemeta/kubemeta/internal/nodes"
	"github.com/kubemeta/kubemeta/retry"
)

// events posts problems as Events on their Nodes, apart from the loop so that
// it never delays a label. If it falls far behind, it drops them.
type events struct {
	client nodes.Client
	source string
	queue  chan map[string]any
}

func newEvents(client nodes.Client, source string) *events {
	return &events{client, source, make(chan map[string]any, 512)}
}

func (e *events) add(node metav1.Object, p problem) {
	// One problem always gets one name, so a restart or a second replica
	// does not repeat an Event that the server still has.
	id := sha256.Sum256(fmt.Appendf(nil, "%s %s %s %s", e.source, node.GetUID(), p.reason, p.subject))
	name, now := node.GetName(), metav1.Now()
	select {
	case e.queue <- map[string]any{
		"apiVersion":     "v1",
		"kind":           "Event",
		"metadata":       map[string]any{"name": fmt.Sprintf("%s.%x", strings.TrimRight(name[:min(len(name), 200)], ".-"), id[:8])},
		"involvedObject": map[string]any{"apiVersion": "v1", "kind": "Node", "name": name, "uid": node.GetUID()},
		"type":           "Warning",
		"reason":         p.reason,
		"message":        p.message,
		"source":         map[string]any{"component": e.source},
		"count":          1,
		"firstTimestamp": now,
		"lastTimestamp":  now,
	}:
	default:
	}
}

// run posts Events until ctx ends.
func (e *events) run(ctx context.Context, log *slog.Logger) {
	failing := false
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-e.queue:
			err := retry.Do(ctx, retry.Policy{If: retry.Transient, MaxDelay: 10 * time.Second}, func(ctx context.Context) error {
				return e.client.CreateEvent(ctx, event)
			})
			failed := err != nil && !apierrors.IsAlreadyExists(err) && ctx.Err() == nil
			if failed && !failing {
				log.Info("cannot post Events, so problems appear only in this log", "error", err)
			}
			failing = failed
		}
	}
}
