// Package api sends requests about objects of any kind. Unlike client-go's
// dynamic client it returns each call's warnings, can leave a reply undecoded,
// and discovers only the API groups that it is asked about.
package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/internal/paging"
	"github.com/kubemeta/kubemeta/retry"
)

// A Client is safe for concurrent use.
type Client struct {
	rest    *rest.RESTClient
	timeout time.Duration
}

// New returns a client that repeats a request after a transient fault, until the timeout.
func New(config *rest.Config, timeout time.Duration) (*Client, error) {
	config = dynamic.ConfigFor(config)
	config.ContentType, config.AcceptContentTypes = "application/json", "application/json"
	config.WarningHandler, config.WarningHandlerWithContext = rest.NoWarnings{}, nil
	if config.QPS == 0 {
		config.QPS = -1 // callers bound their concurrency, and a 429 is honoured
	}
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("making a client: %w", err)
	}
	return &Client{client, timeout}, nil
}

// A Collection is a resource, in a namespace if it has them.
type Collection struct {
	APIVersion, Resource, Namespace string
}

// Named returns one object's address.
func (c Collection) Named(name string) Address { return Address{c, name} }

// An Address locates an object. With no name it locates the collection.
type Address struct {
	Collection
	Name string
}

func root(apiVersion string) string {
	if strings.Contains(apiVersion, "/") {
		return "/apis/" + apiVersion
	}
	return "/api/" + apiVersion
}

func (c *Client) request(verb string, a Address) *rest.Request {
	r := c.rest.Verb(verb).AbsPath(root(a.APIVersion)).NamespaceIfScoped(a.Namespace, a.Namespace != "").Resource(a.Resource)
	if a.Name != "" {
		r.Name(a.Name)
	}
	return r
}

// A Reply is the server's answer. It has Warnings even beside an error.
type Reply struct {
	Body     []byte
	Warnings []string
}

// Object decodes the body.
func (r Reply) Object() (object map[string]any, err error) {
	if err := utiljson.Unmarshal(r.Body, &object); err != nil {
		return nil, fmt.Errorf("decoding the server's reply: %w", err)
	}
	return object, nil
}

func (c *Client) do(ctx context.Context, request *rest.Request) (reply Reply, err error) {
	err = retry.Do(ctx, retry.Policy{Timeout: c.timeout, If: transient}, func(ctx context.Context) error {
		result := request.Do(ctx)
		reply = Reply{}
		for _, w := range result.Warnings() {
			reply.Warnings = append(reply.Warnings, w.Text)
		}
		reply.Body, _ = result.Raw()
		return result.Error()
	})
	return reply, err
}

// transient is retry.Transient, less the statuses that are verdicts on a manifest:
// a 403, and the 500 with which an apply or a webhook reports a lasting fault.
func transient(err error) bool {
	isVerdict := apierrors.IsForbidden(err) || (apierrors.IsInternalError(err) && !strings.Contains(err.Error(), "etcdserver"))
	return !isVerdict && retry.Transient(err)
}

// Kinds returns the resources of an API version by kind: none if it is not served.
// It does not retry, so that a wrong address fails at once.
func (c *Client) Kinds(ctx context.Context, gv schema.GroupVersion) (map[string]metav1.APIResource, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	var list metav1.APIResourceList
	result := c.rest.Get().AbsPath(root(gv.String())).Do(ctx)
	err := result.Error()
	if body, _ := result.Raw(); err == nil {
		err = json.Unmarshal(body, &list)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("discovering %s: %w", gv, err)
	}
	kinds := map[string]metav1.APIResource{}
	for _, r := range list.APIResources {
		if !strings.Contains(r.Name, "/") {
			kinds[r.Kind] = r
		}
	}
	return kinds, nil
}

// Get returns an object, or nil if there is none.
func (c *Client) Get(ctx context.Context, a Address) (map[string]any, error) {
	reply, err := c.do(ctx, c.request("GET", a))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return reply.Object()
}

// Page returns up to limit objects, and the token for the next page if there is one.
func (c *Client) Page(ctx context.Context, from Collection, limit int, token string) (items []map[string]any, next string, err error) {
	r := c.request("GET", from.Named("")).Param("limit", strconv.Itoa(limit)).Param("continue", token)
	reply, err := c.do(ctx, r)
	if err != nil {
		return nil, "", err
	}
	list, err := reply.Object()
	for _, item := range field.List(list, "items") {
		if m := field.Map(item); m != nil {
			m["apiVersion"], m["kind"] = from.APIVersion, strings.TrimSuffix(field.String(list, "kind"), "List")
			items = append(items, m)
		}
	}
	return items, field.String(list, "metadata", "continue"), err
}

// List returns a whole collection: nothing if the server does not serve it.
func (c *Client) List(ctx context.Context, from Collection) (all []map[string]any, err error) {
	err = paging.Each(true, func(token string) (string, error) {
		items, next, err := c.Page(ctx, from, 500, token)
		all = append(all, items...)
		return next, err
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return all, err
}

// Options qualifies a write.
type Options struct {
	Manager string
	DryRun  bool
	Force   bool // for server-side apply
	Brief   bool // the reply's body is not wanted
}

// Patch sends a patch of any type, server-side apply included.
func (c *Client) Patch(ctx context.Context, a Address, patchType types.PatchType, patch any, opts Options) (Reply, error) {
	return c.write(ctx, c.request("PATCH", a).SetHeader("Content-Type", string(patchType)), patch, opts)
}

// Create makes an object.
func (c *Client) Create(ctx context.Context, in Collection, object map[string]any, opts Options) (Reply, error) {
	return c.write(ctx, c.request("POST", in.Named("")).SetHeader("Content-Type", "application/json"), object, opts)
}

// Delete deletes an object. A dry run is marked in the URL too, where audit logs show it.
func (c *Client) Delete(ctx context.Context, a Address, opts metav1.DeleteOptions) error {
	_, err := c.write(ctx, c.request("DELETE", a).SetHeader("Content-Type", "application/json"), opts, Options{DryRun: opts.DryRun != nil})
	return err
}

func (c *Client) write(ctx context.Context, r *rest.Request, body any, opts Options) (Reply, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return Reply{}, fmt.Errorf("encoding the request: %w", err)
	}
	if opts.Manager != "" {
		r.Param("fieldManager", opts.Manager)
	}
	if opts.DryRun {
		r.Param("dryRun", metav1.DryRunAll)
	}
	if opts.Force {
		r.Param("force", "true")
	}
	if opts.Brief {
		r.SetHeader("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json")
	}
	return c.do(ctx, r.Body(escapeForYAML(data)))
}

// escapeForYAML escapes the characters that JSON allows in a string and YAML
// refuses or folds, since the server parses an apply as YAML.
func escapeForYAML(data []byte) []byte {
	unsafe := func(r rune) bool { return (r >= 0x7f && r <= 0x9f) || r == 0xfeff || r == 0xfffe || r == 0xffff }
	var out []byte
	for {
		i := bytes.IndexFunc(data, unsafe)
		if i < 0 {
			return append(out, data...)
		}
		r, size := utf8.DecodeRune(data[i:])
		out, data = fmt.Appendf(append(out, data[:i]...), `\u%04x`, r), data[i+size:]
	}
}

// Pods returns the pods of a namespace.
func Pods(namespace string) Collection {
	return Collection{APIVersion: "v1", Resource: "pods", Namespace: namespace}
}
