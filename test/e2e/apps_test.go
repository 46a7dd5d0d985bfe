//go:build e2e

package e2e_test

import (
	"context"
	"os/exec"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"

	appsv1alpha1 "github.com/quintet-operators/quintet/api/apps/v1alpha1"
	"github.com/quintet-operators/quintet/internal/devcluster"
	"github.com/quintet-operators/quintet/internal/testenv"
	"github.com/quintet-operators/quintet/test/e2e/frame"
)

// appsCloneSet returns a set of one pod, which it updates in place.
func appsCloneSet(namespace string) *appsv1alpha1.CloneSet {
	return &appsv1alpha1.CloneSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: appsv1alpha1.GroupVersion.String(), Kind: "CloneSet"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web"},
		Spec: appsv1alpha1.CloneSetSpec{
			Replicas: new(int32(1)),
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "web"}}, Spec: corev1.PodSpec{
				TerminationGracePeriodSeconds: new(int64(1)),
				Containers:                    []corev1.Container{{Name: "web", Image: frame.PauseImage}},
			}},
			UpdateStrategy: appsv1alpha1.UpdateStrategy{Type: appsv1alpha1.InPlaceIfPossible},
		},
	}
}

var _ = Describe("A CloneSet", Label("apps"), func() {
	var (
		set *appsv1alpha1.CloneSet
		pod *corev1.Pod
	)
	resources := func(cpu, memory string) corev1.ResourceRequirements {
		return corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}}
	}
	// roll changes the container, waits for the set, and returns the pod as it is then.
	roll := func(ctx context.Context, edit func(*corev1.Container)) *corev1.Pod {
		GinkgoHelper()
		Eventually(komega.Update(set, func() { edit(&set.Spec.Template.Spec.Containers[0]) })).Should(Succeed())
		Eventually(komega.Object(set)).Should(testenv.BeReady())
		after := &corev1.Pod{}
		Expect(frame.Client.Get(ctx, client.ObjectKeyFromObject(pod), after)).To(Succeed())
		Expect(after.UID).To(Equal(pod.UID))
		Expect(after.Status.PodIP).To(Equal(pod.Status.PodIP))
		return after
	}

	BeforeEach(func(ctx context.Context) {
		set = appsCloneSet(frame.Namespace(ctx))
		set.Spec.Template.Spec.Containers[0].Resources = resources("100m", "32Mi")
		frame.Create(ctx, set)
		Eventually(komega.Object(set)).Should(testenv.BeReady())
		var pods corev1.PodList
		Expect(frame.Client.List(ctx, &pods, client.InNamespace(set.Namespace))).To(Succeed())
		pod = &pods.Items[0]
		Expect(pod.Status.PodIP).NotTo(BeEmpty())
	})

	It("keeps a pod's UID and IP through a new image", Label("smoke"), func(ctx context.Context) {
		image := frame.LoadImage(ctx, "localhost/pause:in-place", devcluster.Program("pause"))
		after := roll(ctx, func(container *corev1.Container) { container.Image = image })
		Expect(after.Status.ContainerStatuses).To(ConsistOf(And(HaveField("Image", image), HaveField("RestartCount", BeEquivalentTo(1)))))
	})

	It("completes an update to another tag of the same image", func(ctx context.Context) {
		const alias = "localhost/pause:alias"
		output, err := exec.CommandContext(ctx, "ctr", "--namespace=k8s.io", "images", "tag", "--force", frame.PauseImage, alias).CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), string(output))
		after := roll(ctx, func(container *corev1.Container) { container.Image = alias })
		Expect(after.Status.ContainerStatuses).To(ConsistOf(And(
			HaveField("ImageID", pod.Status.ContainerStatuses[0].ImageID), HaveField("RestartCount", BeEquivalentTo(1)))))
	})

	It("recreates a pod whose node can never fit its new size", func(ctx context.Context) {
		Eventually(komega.Update(set, func() { set.Spec.Template.Spec.Containers[0].Resources = resources("1000", "32Mi") })).Should(Succeed())
		Eventually(frame.Pods(set.Namespace, nil)).WithContext(ctx).Should(ConsistOf(And(
			HaveField("UID", Not(Equal(pod.UID))), HaveField("Status.Phase", corev1.PodPending))))
	})

	It("resizes the pod that is left once such a size is mended", func(ctx context.Context) {
		Eventually(komega.Update(set, func() { set.Spec.Replicas = new(int32(2)) })).Should(Succeed())
		Eventually(komega.Object(set)).Should(testenv.BeReady())
		Eventually(komega.Update(set, func() { set.Spec.Template.Spec.Containers[0].Resources = resources("1000", "32Mi") })).Should(Succeed())
		Eventually(frame.Pods(set.Namespace, nil)).WithContext(ctx).Should(ConsistOf(
			HaveField("Status.Phase", corev1.PodPending),
			And(HaveField("DeletionTimestamp", BeNil()), HaveField("Status.Conditions", ContainElement(HaveField("Reason", corev1.PodReasonInfeasible)))),
		))
		var running corev1.PodList
		Expect(frame.Client.List(ctx, &running, client.InNamespace(set.Namespace), client.MatchingFields{"status.phase": "Running"})).To(Succeed())
		pod = &running.Items[0]

		after := roll(ctx, func(container *corev1.Container) { container.Resources = resources("200m", "32Mi") })
		Eventually(komega.Object(after)).Should(HaveField("Status.ContainerStatuses", ConsistOf(And(
			HaveField("Resources.Limits", Equal(resources("200m", "32Mi").Limits)), HaveField("RestartCount", BeZero())))))
	})

	It("resizes a pod without a restart", func(ctx context.Context) {
		after := roll(ctx, func(container *corev1.Container) { container.Resources = resources("200m", "64Mi") })
		Eventually(komega.Object(after)).Should(HaveField("Status.ContainerStatuses", ConsistOf(And(
			HaveField("Resources.Limits", Equal(resources("200m", "64Mi").Limits)),
			HaveField("ContainerID", pod.Status.ContainerStatuses[0].ContainerID),
			HaveField("RestartCount", BeZero()),
		))))
	})
})
