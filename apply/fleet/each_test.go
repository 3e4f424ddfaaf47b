package fleet

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemeta/kubemeta/apply"
	"github.com/kubemeta/kubemeta/apply/internal/engine"
)

func TestEachYieldsToOverload(t *testing.T) {
	for _, capacity := range []int64{100, 3} {
		synctest.Test(t, func(t *testing.T) {
			var running, rejected atomic.Int64
			summary := Each(t.Context(), make([]int, 1000), func(context.Context, int) (apply.Result, error) {
				n := running.Add(1)
				defer running.Add(-1)
				if n > engine.Workers {
					t.Errorf("%d calls at once", n)
				}
				if n > capacity {
					rejected.Add(1)
					return apply.Result{}, apierrors.NewTooManyRequests("busy", 1)
				}
				time.Sleep(10 * time.Millisecond)
				return apply.Result{Object: &metav1.ObjectMeta{}, Patched: true}, nil
			}, nil)
			if summary.Changed != 1000 || rejected.Load() > 250 {
				t.Errorf("capacity %d: %s, after %d rejections", capacity, summary, rejected.Load())
			}
		})
	}
}

func TestEachWaitsForADeadServerOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, reported := time.Now(), 0
		summary := Each(t.Context(), make([]int, 1000), func(context.Context, int) (apply.Result, error) {
			return apply.Result{}, apierrors.NewServiceUnavailable("down")
		}, func(int, apply.Result, error) { reported++ })
		if took := time.Since(start); summary.Failed != 1000 || reported != 1000 || took < 30*time.Second || took > time.Minute {
			t.Errorf("%s, %d reported, in %s", summary, reported, took)
		}
	})
}
