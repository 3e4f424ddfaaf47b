package manifest

import (
	"cmp"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
)

// DefaultFieldManager owns the applied fields unless Options names another.
const DefaultFieldManager = "kubemeta"

// Options configures a Client. The zero value is strict and safe.
type Options struct {
	// Namespace is for the objects that name none. Empty means "default".
	Namespace string
	// EnforceNamespace refuses an object that names another, as "kubectl -n" does.
	EnforceNamespace bool

	// FieldManager owns the applied fields. A field that the manifest lacks is
	// removed only if this manager owns it or, at its first apply of the object,
	// if kubectl's last-applied annotation names it or a predecessor owns it.
	FieldManager string
	// Predecessors are earlier managers of the same manifests, such as "helm" or "kubectl-create".
	Predecessors []string
	// ForceConflicts takes a field that another manager owns, instead of refusing.
	ForceConflicts bool

	// DryRun checks everything that can be checked, and writes nothing.
	DryRun bool
	// Diff fills in Result.Diff.
	Diff bool
	// DropUnknownFields leaves unknown fields out with a warning, instead of refusing.
	DropUnknownFields bool
	// AllowServiceOutage makes it a mere warning that a Service would lose all its
	// pods, or that a NetworkPolicy would gain or lose some.
	AllowServiceOutage bool
	// WarningsAsErrors refuses the batch on any warning, the server's included.
	WarningsAsErrors bool
	// Waivers name the warnings to leave out.
	Waivers []Waiver

	// Concurrency bounds the requests in flight. Zero means 16.
	Concurrency int
	// Timeout bounds each wait: for a request, a prerequisite or a step of a
	// migration. Zero means one minute.
	Timeout time.Duration
	// OnStep is called as each step of a migration begins, but not in a dry run.
	OnStep func(workload Ref, step string)
	// OnWarnings is called with a migration's warnings before its first write.
	OnWarnings func(Findings)
}

// A Client checks, applies and migrates batches on one cluster. It keeps no
// state between calls, changes none of the objects that it is given, and is
// safe for concurrent use.
type Client struct {
	api  *api.Client
	opts Options
}

// NewClient returns a client. It sends no request.
func NewClient(config *rest.Config, opts Options) (*Client, error) {
	opts.Namespace = cmp.Or(opts.Namespace, "default")
	opts.FieldManager = cmp.Or(opts.FieldManager, DefaultFieldManager)
	opts.Concurrency = cmp.Or(max(opts.Concurrency, 0), 16)
	opts.Timeout = cmp.Or(max(opts.Timeout, 0), time.Minute)
	client, err := api.New(config, opts.Timeout)
	if err != nil {
		return nil, err
	}
	return &Client{client, opts}, nil
}

func (c *Client) batchOptions() batch.Options {
	o := c.opts
	return batch.Options{
		Namespace: o.Namespace, EnforceNamespace: o.EnforceNamespace,
		FieldManager: o.FieldManager, Predecessors: o.Predecessors, ForceConflicts: o.ForceConflicts,
		DryRun: o.DryRun, Diff: o.Diff, DropUnknownFields: o.DropUnknownFields,
		AllowServiceOutage: o.AllowServiceOutage, WarningsAsErrors: o.WarningsAsErrors,
		IsWaived:    func(f *object.Finding) bool { return waives(o.Waivers, Rule(f.Rule), Ref(f.Object)) },
		Concurrency: o.Concurrency, Timeout: o.Timeout,
	}
}
