// Package program is the flags, signals and exit statuses that the example
// programs have in common.
package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // as in kubectl: OIDC, and advice on the removed providers
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
)

// A UsageError is a fault in the flags or the configuration.
type UsageError struct{ error }

func (e UsageError) Unwrap() error { return e.error }

// Usage marks err, unless it is nil, as a UsageError.
func Usage(err error) error {
	if err == nil {
		return nil
	}
	return UsageError{err}
}

// ErrNoCluster means that no kubeconfig and no service account was found.
var ErrNoCluster = errors.New("no cluster is configured: pass --kubeconfig or set KUBECONFIG")

// errDone ends a program that was only asked for its help or version.
var errDone = errors.New("done")

// Main runs a program until it ends or is told to stop, and exits with 0 if it
// is done, 1 if it failed or was partly refused, and 2 for a UsageError.
func Main(name string, run func(ctx context.Context, log *slog.Logger, args []string) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	klog.SetSlogLogger(log)
	err := run(ctx, log, os.Args[1:])
	stop()
	if err == nil || errors.Is(err, errDone) {
		return
	}
	fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
	if errors.As(err, new(UsageError)) {
		os.Exit(2)
	}
	os.Exit(1)
}

// Parse reads the flags, and answers --help and --version.
func Parse(flags *pflag.FlagSet, usage string, args []string) error {
	help := flags.BoolP("help", "h", false, "show this help")
	version := flags.Bool("version", false, "show the version")
	flags.SortFlags = false
	switch err := flags.Parse(args); {
	case err != nil:
		return Usage(fmt.Errorf("%w; see --help", err))
	case *help:
		fmt.Printf("%s\nFlags:\n%s", usage, flags.FlagUsages())
	case *version:
		fmt.Println(flags.Name(), Version())
	case flags.NArg() > 0:
		return Usage(fmt.Errorf("unexpected argument %q; see --help", flags.Arg(0)))
	default:
		return nil
	}
	return errDone
}

// Version returns the module version that the go command recorded.
func Version() string {
	version := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		version = info.Main.Version
	}
	return cmp.Or(version, "(devel)")
}

// Cluster finds the cluster as kubectl does, or else through the pod's service account.
func Cluster(kubeconfig string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, ErrNoCluster
	}
	return config, err
}

// Serve runs loop, and serves handler beside it if there is an address.
func Serve(ctx context.Context, address string, handler http.Handler, loop func(context.Context) error) error {
	if address == "" {
		return loop(ctx)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return Usage(fmt.Errorf("--listen: %w", err))
	}
	server := &http.Server{Handler: handler, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second, MaxHeaderBytes: 16 << 10}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer server.Close()
		return loop(ctx)
	})
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	return group.Wait()
}
