package engine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubemeta/kubemeta/apply"
)

func TestQueueVisitsANodeOnceAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var visits atomic.Int64
		q := newQueue()
		go q.run(t.Context(), func(context.Context, string) error {
			visits.Add(1)
			time.Sleep(time.Second)
			return nil
		})
		expect := func(after time.Duration, want int64) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			if got := visits.Load(); got != want {
				t.Errorf("%d visits, want %d", got, want)
			}
		}
		q.add("n")
		expect(0, 1)
		q.add("n")
		q.add("n")
		expect(time.Second/2, 1)
		expect(time.Minute, 2)
		q.addAfter("n", time.Minute)
		expect(time.Minute-1, 2)
		expect(2*time.Second, 3)
	})
}

func TestHangingVisitsHoldUpNoOther(t *testing.T) {
	for _, hanging := range []int{Workers, 3 * Workers} {
		synctest.Test(t, func(t *testing.T) {
			q, reached := newQueue(), make(chan struct{})
			go q.run(t.Context(), func(ctx context.Context, name string) error {
				if name == "healthy" {
					close(reached)
				}
				<-ctx.Done()
				return ctx.Err()
			})
			for i := range hanging {
				q.add(fmt.Sprint(i))
			}
			q.add("healthy")
			select {
			case <-reached:
			case <-time.After(3 * time.Second):
				t.Errorf("a Node waits behind %d that hang", hanging)
			}
		})
	}
}

func TestRetriesDoNotGrowWithTheFleet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var visits atomic.Int64
		q := newQueue()
		go q.run(t.Context(), func(_ context.Context, name string) error {
			visits.Add(1)
			q.record(apply.Result{})
			q.addAfter(name, time.Second)
			return errors.New("outage")
		})
		for i := range 1000 {
			q.add(fmt.Sprint(i))
		}
		time.Sleep(10 * time.Second)
		if retries := visits.Load() - 1000; retries < 100 || retries > 350 {
			t.Errorf("%d retries in ten seconds", retries)
		}
	})
}
