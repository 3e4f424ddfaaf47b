package migrate

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
)

const recordType = "kubemeta.io/selector-migration"

// A record is all that a migration needs once the workload is deleted. It is
// kept in a Secret, because it says what to run and may hold credentials.
type record struct {
	Version int `json:"version"`
	// Old is the workload as it was, and New what replaces it.
	Old map[string]any `json:"old"`
	New map[string]any `json:"new"`
	// Labels is the merge patch that makes the pods match the new selector.
	Labels map[string]any `json:"labels,omitempty"`
	// Revision replaces the ReplicaSet or ControllerRevision of the same name
	// and uid, so that the controller finds the relabelled pods up to date.
	Revision map[string]any `json:"revision,omitempty"`
	// ServiceManagers has the managedFields of each Service that is widened.
	ServiceManagers map[string][]any `json:"serviceManagers,omitempty"`
}

func recordAddress(workload object.Ref) api.Address {
	name := "kubemeta-migration-" + strings.ToLower(workload.Kind) + "-" + workload.Name
	if len(name) > 253 {
		name = fmt.Sprintf("%s-%x", strings.TrimRight(name[:180], ".-"), sha256.Sum256([]byte(name)))
	}
	return api.Collection{APIVersion: "v1", Resource: "secrets", Namespace: workload.Namespace}.Named(name)
}

func (r *record) secret(at api.Address) (map[string]any, error) {
	data, err := json.Marshal(r)
	return map[string]any{
		"apiVersion": "v1", "kind": "Secret", "type": recordType,
		"metadata": map[string]any{"name": at.Name},
		"data":     map[string]any{"record": base64.StdEncoding.EncodeToString(data)},
	}, err
}

// loadRecord returns the record of an interrupted migration, or nil.
func loadRecord(ctx context.Context, b *batch.Batch, it *batch.Item) (*record, error) {
	at := recordAddress(it.Ref)
	secret, err := b.API.Get(ctx, at)
	if secret == nil {
		return nil, err
	}
	var r record
	data, err := base64.StdEncoding.DecodeString(field.String(secret, "data", "record"))
	if err != nil || secret["type"] != recordType || utiljson.Unmarshal(data, &r) != nil || r.Version != 1 ||
		!describes(r.Old, it.Ref) || !describes(r.New, it.Ref) {
		return nil, refusal(it, "the Secret "+at.Name+" is not a record of its migration that this release can read",
			"finish with the release that wrote it, or delete it if no migration is under way")
	}
	return &r, nil
}

func describes(workload map[string]any, ref object.Ref) bool {
	return object.RefOf(workload) == ref && object.SelectorOf(workload) != nil
}

// CheckUnfinished keeps an apply from creating a workload beside the pods that
// an interrupted migration has orphaned.
func CheckUnfinished(ctx context.Context, b *batch.Batch) error {
	missing := b.Where(func(it *batch.Item) bool {
		return it.Ref.IsMigratable() && it.Served && !it.Failed() && (it.Live == nil || object.IsDeleting(it.Live))
	})
	return batch.Each(ctx, b.Options.Concurrency, missing, func(ctx context.Context, it *batch.Item) error {
		// Whoever may not read Secrets is not held up by this check.
		if saved, _ := b.API.Get(ctx, recordAddress(it.Ref)); saved != nil {
			b.Report(it, it.Finding(rule.Migration, nil, "a migration of its selector was interrupted", "run migrate-selector on these manifests again"))
		}
		return ctx.Err()
	})
}
