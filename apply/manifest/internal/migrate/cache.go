package migrate

import (
	"context"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
)

// lists reads each collection once while migrations are planned.
type lists struct {
	api       *api.Client
	cache     map[api.Collection][]map[string]any
	workloads map[string][]otherWorkload // by namespace
}

func (l *lists) get(ctx context.Context, from api.Collection) (_ []map[string]any, err error) {
	if _, ok := l.cache[from]; !ok {
		list, err := l.api.List(ctx, from)
		if err != nil {
			return nil, err
		}
		l.cache[from] = list
	}
	return l.cache[from], nil
}
