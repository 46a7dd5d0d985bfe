package webhook_test

import (
	"context"
	"fmt"
	"io"
	"math/rand"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/quintet-operators/quintet/api/podspec"
	"github.com/quintet-operators/quintet/internal/devcluster"
)

var _ = Describe("Templates of one outline", func() {
	places := []func(*corev1.PodTemplateSpec, string){
		func(t *corev1.PodTemplateSpec, value string) { t.Labels["version"] = value },
		func(t *corev1.PodTemplateSpec, value string) { t.Annotations["example.com/checksum"] = value },
		func(t *corev1.PodTemplateSpec, value string) { t.Annotations[corev1.PodDeletionCost] = value },
		func(t *corev1.PodTemplateSpec, value string) {
			t.Annotations["container.apparmor.security.beta.kubernetes.io/app"] = value
		},
		func(t *corev1.PodTemplateSpec, value string) { t.Spec.InitContainers[0].Image = value },
		func(t *corev1.PodTemplateSpec, value string) { t.Spec.Containers[0].Image = value },
		func(t *corev1.PodTemplateSpec, value string) { t.Spec.Containers[0].Command = []string{value} },
		func(t *corev1.PodTemplateSpec, value string) { t.Spec.Containers[0].Args = []string{value} },
		func(t *corev1.PodTemplateSpec, value string) {
			t.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "A", Value: "first"}, {Name: "A", Value: value}}
		},
		func(t *corev1.PodTemplateSpec, value string) {
			node := &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.nodeName"}}
			t.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "A", Value: value, ValueFrom: node}}
		},
		func(t *corev1.PodTemplateSpec, value string) { t.Spec.InitContainers[0].Name = value },
		func(t *corev1.PodTemplateSpec, value string) { t.Spec.Containers[0].Name = value },
		func(t *corev1.PodTemplateSpec, value string) {
			t.Annotations["container.apparmor.security.beta.kubernetes.io/app"], t.Spec.Containers[0].Name = "runtime/default", value
		},
		func(t *corev1.PodTemplateSpec, value string) {
			t.Annotations["container.seccomp.security.alpha.kubernetes.io/any1"], t.Spec.Containers[0].Name = "runtime/default", value
		},
		func(t *corev1.PodTemplateSpec, value string) {
			t.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "app", Value: "first"}, {Name: value, Value: "second"}}
		},
		func(t *corev1.PodTemplateSpec, value string) {
			key := &corev1.ConfigMapKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: value}, Key: "key"}
			t.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "A", ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: key}}}
		},
		func(t *corev1.PodTemplateSpec, value string) {
			key := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: value}, Key: "key"}
			t.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "A", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: key}}}
		},
		func(t *corev1.PodTemplateSpec, value string) {
			named := corev1.LocalObjectReference{Name: value}
			t.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{
				{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: named}}, {SecretRef: &corev1.SecretEnvSource{LocalObjectReference: named}},
			}
		},
		func(t *corev1.PodTemplateSpec, value string) {
			t.Spec.Volumes = []corev1.Volume{
				{Name: "settings", VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: value}}}},
				{Name: "keys", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: value}}},
			}
		},
	}
	values := []string{
		"", "any", "any0", "any1", "app", "1", "a=b", "app:2", " app", "$(A)", "$(A):more", "unconfined", "runtime/default", "naïve\n",
		strings.Repeat("x", 64), strings.Repeat("x", 140<<10), strings.Repeat("x", 257<<10),
	}

	It("get one verdict from Kubernetes, with the same warnings", func(ctx context.Context) {
		cluster, err := devcluster.Start(GinkgoT().TempDir(), io.Discard)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(cluster.Stop)
		core := kubernetes.NewForConfigOrDie(cluster.Config).CoreV1()
		guarded := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "guarded", Labels: map[string]string{"pod-security.kubernetes.io/warn": "baseline"}}}
		Expect(core.Namespaces().Create(ctx, guarded, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())

		verdicts, asked := map[string]string{}, 0
		judge := func(edit func(*corev1.PodTemplateSpec)) {
			template := corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{}, Annotations: map[string]string{}},
				Spec: corev1.PodSpec{
					InitContainers: []corev1.Container{{Name: "init", Image: "init:1"}},
					Containers:     []corev1.Container{{Name: "app", Image: "app:1"}},
				},
			}
			edit(&template)
			result := core.RESTClient().Post().Namespace(guarded.Name).Resource("podtemplates").Param("dryRun", metav1.DryRunAll).
				Body(&corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Name: "judged"}, Template: template}).Do(ctx)
			Expect(result.Error()).To(Or(Succeed(), MatchError(apierrors.IsInvalid, "IsInvalid")))
			verdict, outline := fmt.Sprint(result.Error() == nil, result.Warnings()), podspec.Outline(&template).String()
			if earlier, found := verdicts[outline]; found {
				Expect(verdict).To(Equal(earlier), "the outline %.2000s", outline)
			}
			verdicts[outline] = verdict
			asked++
		}

		for _, place := range places {
			for _, value := range values {
				judge(func(t *corev1.PodTemplateSpec) { place(t, value) })
			}
		}
		Expect(len(verdicts)).To(BeNumerically("<", asked*2/3), "many of them share an outline")
		random := rand.New(rand.NewSource(GinkgoRandomSeed()))
		for range 200 {
			judge(func(t *corev1.PodTemplateSpec) {
				for range 2 {
					places[random.Intn(len(places))](t, values[random.Intn(len(values))])
				}
			})
		}
	})
})
