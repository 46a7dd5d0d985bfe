package rollout_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/quintet-operators/quintet/internal/rollout"
)

func TestRollout(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Rollout")
}

type template = corev1.PodTemplateSpec

func web(edits ...func(*template)) *template {
	t := &template{Spec: corev1.PodSpec{Containers: []corev1.Container{{
		Name: "web", Image: "web:1",
		Ports:     []corev1.ContainerPort{{ContainerPort: 80}},
		Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("1"), "memory": resource.MustParse("1Gi")}},
		Env: []corev1.EnvVar{{Name: "ZONE", ValueFrom: &corev1.EnvVarSource{
			FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.labels['zone']"},
		}}},
	}}}}
	t.Labels = map[string]string{"zone": "a", "tier": "front"}
	for _, edit := range edits {
		edit(t)
	}
	return t
}

func image(name string) func(*template) {
	return func(t *template) { t.Spec.Containers[0].Image = name }
}

func pull(policy corev1.PullPolicy) func(*template) {
	return func(t *template) { t.Spec.Containers[0].ImagePullPolicy = policy }
}

func limit(name corev1.ResourceName, value string) func(*template) {
	return func(t *template) { t.Spec.Containers[0].Resources.Limits[name] = resource.MustParse(value) }
}

var _ = DescribeTable("a budget",
	func(replicas int, surge, unavailable string, wantSurge, wantUnavailable int) {
		Expect(rollout.NewBudget(replicas, new(intstr.Parse(surge)), new(intstr.Parse(unavailable)))).
			To(Equal(rollout.Budget{Surge: wantSurge, Unavailable: wantUnavailable}))
	},
	Entry("rounds unavailability up without surge", 5, "0", "10%", 0, 1),
	Entry("rounds it down with surge", 10, "25%", "25%", 3, 2),
	Entry("keeps the only replica", 1, "50%", "10%", 1, 0),
	Entry("always allows a step", 3, "0", "0", 0, 1),
	Entry("does not overflow", 1<<31-1, "2147483647%", "-1", 1<<31-1, 0),
)

var _ = Describe("a history", func() {
	history := rollout.NewHistory([]int64{7, 2, 5, 1}, func(n int64) int64 { return n })

	It("numbers after the newest", func() {
		Expect(history.Next()).To(BeEquivalentTo(8))
		Expect(rollout.NewHistory(nil, func(n int64) int64 { return n }).Next()).To(BeEquivalentTo(1))
	})

	It("expires the oldest that are idle", func() {
		Expect(history.Expired(1, func(n int64) bool { return n == 1 })).To(Equal([]int64{2, 5}))
		Expect(history.Expired(9, func(int64) bool { return false })).To(BeEmpty())
	})

	It("hashes by content and collisions", func() {
		Expect(rollout.Hash(web(), 0)).To(Equal(rollout.Hash(web(), 0)))
		Expect(rollout.Hash(web(), 0)).NotTo(BeElementOf(rollout.Hash(web(), 1), rollout.Hash(web(image("web:2")), 0)))
	})
})

var _ = DescribeTable("matching a stored template",
	func(stored, wanted *template, same bool) {
		Expect(rollout.SameTemplate(stored, wanted)).To(Equal(same))
	},
	Entry("ignores spelled-out defaults", web(func(t *template) {
		t.Spec.DNSPolicy, t.Spec.SecurityContext = corev1.DNSClusterFirst, &corev1.PodSecurityContext{}
		t.Spec.Containers[0].Ports[0].Protocol = corev1.ProtocolTCP
		t.Spec.Containers[0].Env[0].ValueFrom.FieldRef.APIVersion = "v1"
	}), web(), true),
	Entry("lets an absent pull policy match Always", web(pull(corev1.PullAlways)), web(), true),
	Entry("but not Never", web(pull(corev1.PullNever)), web(), false),
	Entry("lets Kubernetes' default be spelled out", web(), web(pull(corev1.PullIfNotPresent)), true),
	Entry("sees a newly asked Always", web(), web(pull(corev1.PullAlways)), false),
	Entry("sees an image", web(), web(image("web:2")), false),
)

var _ = Describe("a change in place", func() {
	DescribeTable("is refused", func(wanted *template, obstacle string) {
		_, found := rollout.InPlace(web(), wanted)
		Expect(found).To(ContainSubstring(obstacle))
	},
		Entry("for a command", web(func(t *template) { t.Spec.Containers[0].Command = []string{"x"} }), "more than"),
		Entry("for a new resource", web(limit("ephemeral-storage", "1Gi")), "more than"),
		Entry("for a label that a variable reads", web(func(t *template) { t.Labels["zone"] = "b" }), "variable ZONE"),
		Entry("for an AppArmor annotation", web(func(t *template) {
			t.Annotations = map[string]string{"container.apparmor.security.beta.kubernetes.io/web": "runtime/default"}
		}), "cannot change on a pod"),
		Entry("for another QoS class", web(func(t *template) {
			t.Spec.Containers[0].Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse("500m")}
		}), "QoS"),
	)

	DescribeTable("of a size that a variable reads", func(reader int, read corev1.ResourceFieldSelector, restartsFor corev1.ResourceName, obstacle string) {
		reads := func(t *template) {
			t.Spec.Containers = append(t.Spec.Containers, corev1.Container{Name: "proxy", Image: "proxy:1"})
			container := &t.Spec.Containers[reader]
			container.Env = []corev1.EnvVar{{Name: "SIZE", ValueFrom: &corev1.EnvVarSource{ResourceFieldRef: &read}}}
			container.ResizePolicy = []corev1.ContainerResizePolicy{{ResourceName: restartsFor, RestartPolicy: corev1.RestartContainer}}
		}
		_, found := rollout.InPlace(web(reads), web(reads, limit("memory", "512Mi")))
		Expect(found).To(Equal(obstacle))
	},
		Entry("is refused for a limit", 0, corev1.ResourceFieldSelector{Resource: "limits.memory"}, corev1.ResourceCPU,
			"variable SIZE of container web reads limits.memory"),
		Entry("is refused for an implied request", 0, corev1.ResourceFieldSelector{Resource: "requests.memory"}, corev1.ResourceCPU,
			"variable SIZE of container web reads requests.memory"),
		Entry("is refused for another container's", 1, corev1.ResourceFieldSelector{ContainerName: "web", Resource: "limits.memory"}, corev1.ResourceMemory,
			"variable SIZE of container proxy reads limits.memory"),
		Entry("passes if the resize restarts the reader", 0, corev1.ResourceFieldSelector{Resource: "limits.memory"}, corev1.ResourceMemory, ""),
		Entry("passes if that size stays", 0, corev1.ResourceFieldSelector{Resource: "limits.cpu"}, corev1.ResourceCPU, ""),
	)

	It("patches images and metadata, and leaves injected containers", func() {
		wanted := web(image("web:2"), func(t *template) { delete(t.Labels, "tier") })
		change, obstacle := rollout.InPlace(web(pull(corev1.PullAlways)), wanted)
		Expect(obstacle).To(BeEmpty())

		pod := &corev1.Pod{ObjectMeta: web().ObjectMeta, Spec: web().Spec}
		pod.Spec.Containers = append([]corev1.Container{{Name: "proxy", Image: "proxy:1"}}, pod.Spec.Containers...)
		Expect(change.Restarts(&pod.Spec)).To(BeTrue())
		before, err := json.Marshal(pod)
		Expect(err).NotTo(HaveOccurred())
		after, err := strategicpatch.StrategicMergePatch(before, change.Patch(pod), pod)
		Expect(err).NotTo(HaveOccurred())
		var patched corev1.Pod
		Expect(json.Unmarshal(after, &patched)).To(Succeed())
		Expect(patched.Labels).To(Equal(wanted.Labels))
		Expect(patched.Spec.Containers).To(ConsistOf(HaveField("Image", "proxy:1"), HaveField("Image", "web:2")))
	})

	It("moves an implied request with its limit, and restarts only by policy", func() {
		change, _ := rollout.InPlace(web(), web(limit("cpu", "2")))
		Expect(change.Resources["web"].Requests["cpu"].Equal(resource.MustParse("2"))).To(BeTrue())
		spec := web().Spec
		Expect(change.Restarts(&spec)).To(BeFalse())
		spec.Containers[0].ResizePolicy = []corev1.ContainerResizePolicy{{ResourceName: "cpu", RestartPolicy: corev1.RestartContainer}}
		Expect(change.Restarts(&spec)).To(BeTrue())
	})
})

var _ = DescribeTable("a restart",
	func(now corev1.ContainerStatus, finished bool) {
		pod := &corev1.Pod{Spec: web().Spec}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "web", Image: "web:1", ImageID: "i1", ContainerID: "c1"}}
		restarts := rollout.ExpectRestarts(pod, map[string]string{"web": "web"})
		pod.Spec.Containers[0].Image, now.Name = "web", "web"
		pod.Status.ContainerStatuses[0] = now
		Expect(restarts.Finished(pod)).To(Equal(finished))
	},
	Entry("waits while the old container runs", corev1.ContainerStatus{Image: "web:1", ImageID: "i1", ContainerID: "c1"}, false),
	Entry("ends with a new image ID", corev1.ContainerStatus{Image: "sha256:0", ImageID: "i2"}, true),
	Entry("ends with the wanted image, however spelled", corev1.ContainerStatus{Image: "docker.io/library/web:latest", ImageID: "i1"}, true),
	Entry("ends for a new tag of the same image", corev1.ContainerStatus{Image: "web:1", ImageID: "i1", ContainerID: "c2"}, true),
)

var _ = It("is not misled by an image that started after the pod was read", func() {
	pod := &corev1.Pod{Spec: web().Spec}
	restarts := rollout.ExpectRestarts(pod, map[string]string{"web": "web:2"})
	pod.Spec.Containers[0].Image = "web:2"
	restarts = rollout.ExpectRestarts(pod, map[string]string{"web": "web:3"}).After(restarts)
	pod.Spec.Containers[0].Image = "web:3"

	for reported, finished := range map[string]bool{"web:1": false, "web:2": false, "web:3": true, "mirror/web:3": true} {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "web", Image: reported, ImageID: "any"}}
		Expect(restarts.Finished(pod)).To(Equal(finished), reported)
	}
})
