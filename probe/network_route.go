package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"slices"

	"github.com/kubemeta/kubemeta/probe/internal/hostfs"
	"github.com/kubemeta/kubemeta/probe/internal/route"
	"github.com/kubemeta/kubemeta/probe/internal/wire"
)

// routing is what probes need of a host's routes.
type routing struct {
	// toServer is the interface that routes to the API server or, without one,
	// the default route's. uplink is the same but never loopback.
	toServer, uplink string
	// attached holds the interfaces with a default route or a subnet of their own.
	attached map[string]bool
}

// readRouting fails if there is an API server and no way to it: the link is
// down for now, which says nothing new about the host.
//
// A Service address is rewritten before it is routed, to one that a pod cannot
// see. Routes that only catch or discard such addresses are passed over, which
// leaves the default route.
func readRouting(ctx context.Context, r *hostfs.Reader, host Host) (routing, error) {
	var server netip.Addr
	if host.APIServer != "" {
		found, err := wire.Resolve(ctx, host.APIServer)
		if err != nil {
			return routing{}, fmt.Errorf("finding the API server: %w", err)
		}
		server = found[0].Addr().WithZone("")
	}

	routes := routing{attached: map[string]bool{}}
	var toServer, fallback route.Route
	err := route.Each(procNet(r, host), func(rt route.Route) {
		if isServiceInterface(rt.Interface) {
			return
		}
		isDefault := rt.To.Bits() == 0
		if (isDefault || (rt.Direct && !rt.To.IsSingleIP())) && !isPodInterface(rt.Interface) {
			routes.attached[rt.Interface] = true
		}
		if rt.To.Contains(server) && rt.Better(toServer) {
			toServer = rt
		}
		// IPv4 comes first and stays: the two families' metrics do not compare.
		if isDefault && (!fallback.To.IsValid() || (rt.To == fallback.To && rt.Better(fallback))) {
			fallback = rt
		}
	})
	if err != nil {
		return routes, procNetError(r, err)
	}

	if server.IsLoopback() {
		toServer = route.Route{}
	}
	routes.uplink = cmp.Or(toServer.Interface, fallback.Interface)
	if routes.uplink == "" { // an isolated network needs no default route if there is one way out
		ways := slices.DeleteFunc(slices.Collect(maps.Keys(routes.attached)), func(name string) bool { return !isNodeInterface(r, routes, name) })
		if len(ways) == 1 {
			routes.uplink = ways[0]
		}
	}
	routes.toServer = routes.uplink
	if server.IsLoopback() {
		routes.toServer = loopback
	}
	if server.IsValid() && routes.toServer == "" {
		return routing{}, errors.New("the host has no route to the API server")
	}
	return routes, r.Err()
}

// procNetError lets a capture lack its network files. A running host has them.
func procNetError(r *hostfs.Reader, err error) error {
	if errors.Is(err, fs.ErrNotExist) && !r.Live() {
		return r.Err()
	}
	if missing := r.CheckMount("proc"); missing != nil {
		return missing
	}
	return fmt.Errorf("reading the host's routes and addresses (mount its /proc, without hidepid): %w", err)
}

// procNet returns the /proc/net folder of the host's network namespace. On a
// running host, proc/net itself would be the reader's: in a pod, the pod's.
func procNet(r *hostfs.Reader, host Host) fs.FS {
	switch {
	case host.Root == "":
		return hostFolder{r, "proc/self/net"}
	case r.Live() || r.Exists("proc/1/net"):
		return hostFolder{r, "proc/1/net"}
	}
	return hostFolder{r, "proc/net"}
}

// hostFolder opens files that are too long to be read whole.
type hostFolder struct {
	r   *hostfs.Reader
	dir string
}

func (h hostFolder) Open(name string) (fs.File, error) {
	file, mode, err := h.r.Resolve(h.dir + "/" + name)
	if err != nil {
		return nil, err
	}
	if !mode.IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", h.r.Path(file))
	}
	return os.Open(h.r.Path(file))
}
