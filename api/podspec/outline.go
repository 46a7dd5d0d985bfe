package podspec

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
)

// anyValue stands in an outline for a faultless value. It is one itself, so no faulty value looks like it.
const anyValue = "any"

// Outline returns a copy of a template without the values and names that differ
// from one release or application to the next, where Kubernetes judges them by
// their form alone. Either every template of an outline is faultless, or none is.
func Outline(template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	outline := template.DeepCopy()
	for key, value := range outline.Labels {
		if len(validation.IsValidLabelValue(value)) == 0 {
			outline.Labels[key] = ""
		}
	}
	if apivalidation.ValidateAnnotationsSize(outline.Annotations) == nil {
		for key := range outline.Annotations {
			if !isKubernetesKey(key) {
				outline.Annotations[key] = ""
			}
		}
	}

	var names []*string
	for _, containers := range [][]corev1.Container{outline.Spec.InitContainers, outline.Spec.Containers} {
		for i := range containers {
			outlineContainer(&containers[i])
			names = append(names, &containers[i].Name)
		}
	}
	if !slices.ContainsFunc(slices.Collect(maps.Keys(outline.Annotations)), namesContainer) {
		number(names, validation.IsDNS1123Label)
	}
	for _, volume := range outline.Spec.Volumes {
		if volume.ConfigMap != nil {
			forgetReference(&volume.ConfigMap.Name)
		}
		if volume.Secret != nil {
			forgetReference(&volume.Secret.SecretName)
		}
	}
	return outline
}

func isKubernetesKey(key string) bool {
	return strings.Contains(key, "kubernetes.io/") || strings.Contains(key, "k8s.io/")
}

// namesContainer is true of the keys for AppArmor and seccomp, which end in a container's name.
func namesContainer(key string) bool {
	return strings.HasPrefix(key, "container.") && isKubernetesKey(key)
}

func outlineContainer(container *corev1.Container) {
	container.Command, container.Args = nil, nil
	if container.Image != "" && container.Image == strings.TrimSpace(container.Image) {
		container.Image = anyValue
	}
	var names []*string
	for i := range container.Env {
		variable := &container.Env[i]
		names = append(names, &variable.Name)
		// A reference decides whether a repeated name gets a warning.
		if variable.Value != "" && !strings.Contains(variable.Value, "$(") {
			variable.Value = anyValue
		}
		if source := variable.ValueFrom; source != nil && source.ConfigMapKeyRef != nil {
			forgetReference(&source.ConfigMapKeyRef.Name)
		} else if source != nil && source.SecretKeyRef != nil {
			forgetReference(&source.SecretKeyRef.Name)
		}
	}
	number(names, validation.IsEnvVarName)
	for _, source := range container.EnvFrom {
		if source.ConfigMapRef != nil {
			forgetReference(&source.ConfigMapRef.Name)
		} else if source.SecretRef != nil {
			forgetReference(&source.SecretRef.Name)
		}
	}
}

// number replaces names by their places, if all are valid and no two are alike.
func number(names []*string, faultsOf func(string) []string) {
	seen := sets.New[string]()
	for _, name := range names {
		if seen.Has(*name) || len(faultsOf(*name)) > 0 {
			return
		}
		seen.Insert(*name)
	}
	for i, name := range names {
		*name = anyValue + strconv.Itoa(i)
	}
}

func forgetReference(name *string) {
	if len(validation.IsDNS1123Subdomain(*name)) == 0 {
		*name = anyValue
	}
}
