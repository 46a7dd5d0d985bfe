// Package chaos runs all five operators under load and seeded faults, and checks what must hold throughout.
package chaos

import (
	"context"
	"flag"
	"fmt"
	"net"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/wait"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
	"github.com/quintet-operators/quintet/controllers"
	"github.com/quintet-operators/quintet/internal/simnode"
	"github.com/quintet-operators/quintet/internal/testenv"
)

const loopback = "127.0.0.1"

var (
	seeds     = flag.Uint64("seeds", 3, "How many seeds to run.")
	firstSeed = flag.Uint64("first-seed", 1, "The first of them.")

	env *testenv.Environment
)

func TestChaos(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Chaos")
}

var _ = BeforeSuite(func(ctx context.Context) {
	env = testenv.StartWithoutManager(ctx, simnode.Options{Nodes: testenv.Nodes, Bind: true, Subnet: claimSubnet()}, controllers.All,
		"--broker-retry-delay=20ms", "--game-node-timeout=1s", "--game-removal-delay=1s", "--etcd-replace-after=1s",
		// So few that servers share ports.
		"--game-ports=10000-10005")
	SetDefaultEventuallyTimeout(convergence)
})

// A seed fixes the steps and the faults that are drawn, but not how they interleave with the managers' work.
var _ = Describe("Under faults", func() {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		It(fmt.Sprint("seed ", seed), func(ctx context.Context) {
			w := newWorld(ctx, seed)
			w.await(ctx, w.workloadsConverged, w.etcdConverged)

			w.network.misbehave(seed, 0.1)
			for _, step := range script(seed, w.random) {
				By(step.name)
				step.take(w, ctx)
				w.network.awaitWrites(w.random.IntN(10))
			}

			By("ending the faults, but for a lost node")
			w.network.misbehave(seed, 0)
			w.broker.Mend()
			w.await(ctx, func(Gomega, snapshot) { w.evict(ctx) }, w.workloadsConverged)
			By("bringing that back")
			w.reviveNode(ctx)
			w.await(ctx, w.workloadsConverged, w.etcdConverged)
			w.expectWritesKept(ctx)

			By("removing everything")
			w.remove(ctx)
		})
	}
})

// claimSubnet keeps etcd's fixed ports from meeting those of other suites and runs on this machine.
func claimSubnet() byte {
	for subnet := byte(128); subnet < 192; subnet += 8 {
		if claim, err := net.Listen("tcp", fmt.Sprintf("127.%d.0.251:%d", subnet, etcdv1alpha1.ClientPort)); err == nil {
			DeferCleanup(claim.Close)
			return subnet
		}
	}
	Fail("etcd's port cannot be opened on any loopback subnet")
	return 0
}

// repeat calls a function at intervals, until it is stopped or the spec ends.
func repeat(interval time.Duration, call func(context.Context)) (stop func()) {
	return inBackground(func(ctx context.Context) { wait.UntilWithContext(ctx, call, interval) })
}

// inBackground runs a function until it is stopped or the spec ends. Stop waits for it.
func inBackground(run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer GinkgoRecover()
		run(ctx)
	}()
	stop = func() { cancel(); <-ended }
	DeferCleanup(stop)
	return stop
}
