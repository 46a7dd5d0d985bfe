package carrier

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"

	"github.com/quintet-operators/quintet/internal/testenv"
)

var _ = Describe("A new leader", func() {
	It("ends no match that a sidecar has yet to report, and removes the idle servers later", func(ctx context.Context) {
		restart := func(delay string) {
			env.StopManager()
			env.StartManager(ctx, "--game-removal-delay="+delay)
		}
		shrunk, updated, drained := aSet(env.Namespace(ctx), 2), aSet(env.Namespace(ctx), 2), aSet(env.Namespace(ctx), 2)
		createReady(ctx, shrunk)
		createReady(ctx, updated)
		var node *corev1.Node
		node, drained.Spec.Template.Spec.Template.Spec.NodeSelector = aNode(ctx, "emptied")
		createReady(ctx, drained)
		leaving := serversIn(drained.Namespace)

		restart("1h")
		change(shrunk, func() { shrunk.Spec.Replicas = 0 })
		change(updated, func() { updated.Spec.Template.Spec.GameContainer().Image = imageV2 })
		change(node, func() { node.Spec.Unschedulable = true })
		Eventually(komega.Object(shrunk)).Should(testenv.HaveCondition("Ready", "False", "ScalingDown"))
		Eventually(komega.Object(updated)).Should(testenv.HaveCondition("Ready", "False", "RollingOut"))
		expectServers(shrunk.Namespace, map[string]int{"1 ready": 2})
		expectServers(updated.Namespace, map[string]int{"1 ready": 2})
		for _, server := range leaving {
			Eventually(komega.Object(server)).Should(testenv.HaveCondition("Ready", "False", "OutOfService"))
		}
		allocate(serversIn(shrunk.Namespace)[0], serversIn(updated.Namespace)[0], leaving[0])

		By("sparing no server that it has made itself")
		later := aSet(env.Namespace(ctx), 1)
		createReady(ctx, later)
		change(later, func() { later.Spec.Replicas = 0 })
		Eventually(serversIn).WithArguments(later.Namespace).Should(BeEmpty())

		restart("2s")
		expectServers(shrunk.Namespace, map[string]int{"1 allocated": 1})
		expectServers(updated.Namespace, map[string]int{"1 allocated": 1, "2 ready": 1})
		Eventually(func() []string { return namesOf(serversIn(drained.Namespace)) }).Should(And(
			ContainElement(leaving[0].Name), Not(ContainElement(leaving[1].Name))))
	})
})
