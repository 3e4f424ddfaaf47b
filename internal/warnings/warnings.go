// Package warnings routes the server's warnings to the call that caused them.
package warnings

import (
	"context"
	"slices"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/kubemeta/kubemeta/internal/printable"
)

// Capture returns a copy of config whose clients deliver warnings to the [List]
// in a request's context. Those of other requests go where they went before.
func Capture(config *rest.Config) *rest.Config {
	if config == nil {
		return nil
	}
	next := config.WarningHandlerWithContext
	if next == nil && config.WarningHandler != nil {
		next = withoutContext{config.WarningHandler}
	}
	if next == nil {
		next = rest.WarningLogger{}
	}
	config = rest.CopyConfig(config)
	config.WarningHandler, config.WarningHandlerWithContext = nil, handler{next}
	return config
}

// A List holds the distinct warnings of one call.
type List struct {
	mu    sync.Mutex
	texts []string
}

// Collect returns a context whose requests add their warnings to the list.
func Collect(ctx context.Context) (context.Context, *List) {
	list := new(List)
	return context.WithValue(ctx, listKey{}, list), list
}

// Texts returns the warnings so far, in order of arrival.
func (l *List) Texts() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.texts)
}

type listKey struct{}

type handler struct {
	next rest.WarningHandlerWithContext
}

func (h handler) HandleWarningHeaderWithContext(ctx context.Context, code int, agent, text string) {
	list, ok := ctx.Value(listKey{}).(*List)
	if !ok {
		h.next.HandleWarningHeaderWithContext(ctx, code, agent, text)
		return
	}
	text = printable.Line(text, 1024)
	list.mu.Lock()
	defer list.mu.Unlock()
	// 299 is the only code that Kubernetes sends; others come from proxies.
	if code == 299 && text != "" && !slices.Contains(list.texts, text) {
		list.texts = append(list.texts, text)
	}
}

type withoutContext struct{ rest.WarningHandler }

func (h withoutContext) HandleWarningHeaderWithContext(_ context.Context, code int, agent, text string) {
	h.HandleWarningHeader(code, agent, text)
}
