package reconcile

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	catalog "github.com/quintet-operators/quintet/api/servicecatalog/v1alpha1"
)

// interrupted is a reconciler that lasts until its context ends. It loses its object meanwhile, so that no status is written.
type interrupted struct {
	Phases[*catalog.Broker, struct{}, struct{}]
	cache *versionedCache[*catalog.Broker]
}

func (i interrupted) Observe(ctx context.Context, object *catalog.Broker) (struct{}, error) {
	Expect(i.cache.Delete(object)).To(Succeed())
	<-ctx.Done()
	return struct{}{}, fmt.Errorf("reading: %w", ctx.Err())
}

var _ = Describe("A pass under way", func() {
	run := func(ctx context.Context) error {
		cache := newVersionedCache(StoreOptions[*catalog.Broker]{}, labels.Everything())
		Expect(cache.Replace([]any{&catalog.Broker{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: "1"}}}, "1")).To(Succeed())
		p := &pass[*catalog.Broker, struct{}, struct{}]{}
		p.Objects, p.Phases = &Store[*catalog.Broker]{cache: cache}, interrupted{cache: cache}
		_, err := p.Reconcile(ctx, request{NamespacedName: types.NamespacedName{Name: "a"}})
		return err
	}

	It("ends quietly when the manager stops", func(ctx context.Context) {
		ctx, stop := context.WithCancel(ctx)
		stop()
		Expect(run(ctx)).To(Succeed())
	})

	It("fails when it runs out of time", func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, time.Nanosecond)
		defer cancel()
		Expect(run(ctx)).To(MatchError(context.DeadlineExceeded))
	})
})

var _ = DescribeTable("A status that only shows progress, with an interval of two seconds",
	func(held time.Duration, behind bool, wanted time.Duration) {
		Expect(max(holdFor(2*time.Second, held, behind), 0)).To(Equal(wanted))
	},
	Entry("waits out the interval", 500*time.Millisecond, false, 1500*time.Millisecond),
	Entry("is then written", 2*time.Second, false, time.Duration(0)),
	Entry("is looked at again when the interval ends, in case the loop has caught up", 500*time.Millisecond, true, 1500*time.Millisecond),
	Entry("waits another while the loop is behind", 2*time.Second, true, 2*time.Second),
	Entry("waits no longer than five", 9*time.Second, true, time.Second),
	Entry("is then written all the same", 10*time.Second, true, time.Duration(0)),
)
