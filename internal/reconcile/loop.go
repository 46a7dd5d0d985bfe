package reconcile

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quintet-operators/quintet/api/status"
)

const (
	defaultWorkers = 16
	defaultTimeout = 2 * time.Minute
	firstRetry     = 20 * time.Millisecond
	slowestRetry   = time.Minute
	// coalescePerChild is about ten times what a pass spends on one.
	coalescePerChild = 30 * time.Microsecond
	longestCoalesce  = 2 * time.Second
	// intervalsWhenBehind bounds the wait of a status while other objects queue.
	intervalsWhenBehind = 5
)

// Object is a kind with the common status.
type Object interface {
	client.Object
	CommonStatus() *status.Status
}

// Phases is a reconciler of kind T. Only Report may change the object it is given.
type Phases[T Object, State, Action any] interface {
	// Observe gathers everything that the plan depends on, the time included.
	Observe(ctx context.Context, object T) (State, error)
	// Plan decides what to do. It is a pure function.
	Plan(object T, state State) []Action
	// Act carries out a plan that is not empty. It may note in the state what
	// an outside system answered.
	Act(ctx context.Context, object T, state State, actions []Action) error
	// Report fills in the kind's own status, on a copy of the latest object,
	// and judges it. actErr is what Act returned, unless that was a stale read.
	Report(object T, state State, actErr error) Verdict
}

// Loop runs the phases of a reconciler for each object of a store.
type Loop[T Object, State, Action any] struct {
	// Objects must not trim, as a status is written with its whole object.
	Objects *Store[T]
	Phases  Phases[T, State, Action]
	// Wakers name further causes of a pass. Any change to an object but one to
	// its status always is one.
	Wakers []Waker

	// Finalizer, if set, is stored before the first pass and removed when Report
	// returns Finalized. A terminating object gets passes only while it has it.
	Finalizer string
	// Coalesce gathers the wakes that come within this time into one pass.
	Coalesce time.Duration
	// Size, if set, is how many children a pass over an object reads. A large one's
	// wakes are gathered for longer, or their cost would grow with the square of it.
	Size func(T) int
	// StatusInterval holds back for this long a status that only shows progress, and for up to
	// five times as long while other objects queue. Becoming ready, stalling and failing are written at once.
	StatusInterval time.Duration
	// Workers is how many objects are reconciled at a time; 16 if zero.
	Workers int
	// Timeout bounds one pass; two minutes if zero.
	Timeout time.Duration
}

// Register adds the loop to the manager. It runs on the leader.
func (l Loop[T, State, Action]) Register() error {
	env := l.Objects.env
	if err := exportHealth(l.Objects); err != nil {
		return err
	}
	passes := &pass[T, State, Action]{Loop: l, env: env}
	loop, err := controller.New(strings.ToLower(reflect.TypeFor[T]().Elem().Name()), env.Manager, controller.Options{
		Reconciler:              passes,
		MaxConcurrentReconciles: cmp.Or(l.Workers, defaultWorkers),
		ReconciliationTimeout:   cmp.Or(l.Timeout, defaultTimeout),
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[request](firstRetry, slowestRetry),
		NewQueue:                newFairQueue,
	})
	if err != nil {
		return err
	}
	return loop.Watch(source.Func(func(ctx context.Context, queue queue) error {
		if err := env.waitFor(ctx, &env.current); err != nil {
			return err
		}
		passes.backlog = queue.Len
		wake := func(key Key) { queue.Add(request{NamespacedName: key}) }
		gathered := coalesce(clock.RealClock{}, l.coalesceFor, wake)
		for _, waker := range l.Wakers {
			waker(ctx, gathered)
		}
		l.Objects.Wakes(changedBeyondStatus[T])(ctx, wake)
		return nil
	}))
}

func (l Loop[T, State, Action]) coalesceFor(key Key) time.Duration {
	if l.Size != nil {
		if object, found := l.Objects.Get(key.Namespace, key.Name); found {
			return max(l.Coalesce, min(time.Duration(l.Size(object))*coalescePerChild, longestCoalesce))
		}
	}
	return l.Coalesce
}

// changedBeyondStatus keeps a loop's own reports from waking it.
func changedBeyondStatus[T client.Object](before, after T) []Key {
	if isNil(after) {
		return Keys(before)
	}
	if !isNil(before) &&
		before.GetGeneration() == after.GetGeneration() &&
		before.GetDeletionTimestamp().Equal(after.GetDeletionTimestamp()) &&
		maps.Equal(before.GetLabels(), after.GetLabels()) &&
		maps.Equal(before.GetAnnotations(), after.GetAnnotations()) &&
		slices.Equal(before.GetFinalizers(), after.GetFinalizers()) &&
		reflect.DeepEqual(before.GetOwnerReferences(), after.GetOwnerReferences()) {
		return nil
	}
	return Keys(after)
}
