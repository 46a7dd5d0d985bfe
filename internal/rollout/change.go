package rollout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quintet-operators/quintet/api/podspec"
)

// Change is a difference that a running pod can take.
type Change struct {
	// Images and Resources are by container name.
	Images    map[string]string
	Resources map[string]corev1.ResourceRequirements
	// In Labels and Annotations, nil removes a key.
	Labels, Annotations map[string]*string
}

// Then returns the one change that has the effect of this and a later one.
func (c Change) Then(later Change) Change {
	return Change{
		Images: overlay(c.Images, later.Images), Resources: overlay(c.Resources, later.Resources),
		Labels: overlay(c.Labels, later.Labels), Annotations: overlay(c.Annotations, later.Annotations),
	}
}

func overlay[V any](under, over map[string]V) map[string]V {
	merged := make(map[string]V, len(under)+len(over))
	maps.Copy(merged, under)
	maps.Copy(merged, over)
	return merged
}

// SameTemplate reports whether pods made from a stored template also satisfy a
// wanted one. Kubernetes' defaults may be spelled out on either side.
func SameTemplate(stored, wanted *corev1.PodTemplateSpec) bool {
	from, to := podspec.WithSameDefaults(&stored.Spec, &wanted.Spec)
	return maps.Equal(stored.Labels, wanted.Labels) && maps.Equal(stored.Annotations, wanted.Annotations) &&
		slices.Equal(stored.Finalizers, wanted.Finalizers) && equality.Semantic.DeepEqual(from, to)
}

// ImageChanges returns the images of wanted that differ from those of the
// containers of the same name.
func ImageChanges(current, wanted *corev1.PodSpec) map[string]string {
	images := map[string]string{}
	for _, container := range wanted.Containers {
		if slices.ContainsFunc(current.Containers, func(c corev1.Container) bool {
			return c.Name == container.Name && c.Image != container.Image
		}) {
			images[container.Name] = container.Image
		}
	}
	return images
}

// InPlace returns the change from one template to another, or why a running pod
// cannot take it. It compares templates, not a template with a pod, which
// admission has added to.
func InPlace(stored, wanted *corev1.PodTemplateSpec) (change Change, obstacle string) {
	from, to := podspec.WithSameDefaults(&stored.Spec, &wanted.Spec)
	change = Change{
		Images:      ImageChanges(from, to),
		Resources:   map[string]corev1.ResourceRequirements{},
		Labels:      MapChanges(stored.Labels, wanted.Labels),
		Annotations: MapChanges(stored.Annotations, wanted.Annotations),
	}
	keepsClass := isGuaranteed(from) == isGuaranteed(to)
	obstacle = cmp.Or(change.frozenAnnotation(), change.staleVariable(from, to))
	for i := range min(len(from.Containers), len(to.Containers)) {
		old, container := &from.Containers[i], &to.Containers[i]
		old.Image = container.Image
		if !equality.Semantic.DeepEqual(old.Resources, container.Resources) {
			change.Resources[container.Name] = container.Resources
			resize(old.Resources.Requests, container.Resources.Requests)
			resize(old.Resources.Limits, container.Resources.Limits)
		}
	}
	switch {
	case !equality.Semantic.DeepEqual(from, to) || !slices.Equal(stored.Finalizers, wanted.Finalizers):
		return Change{}, "more than images, labels, annotations and existing CPU and memory values has changed"
	case !keepsClass:
		return Change{}, "the new resources change the pod's QoS class"
	case obstacle != "":
		return Change{}, obstacle
	}
	return change, ""
}

// frozenAnnotation names an annotation that the API server lets no update of a pod touch.
func (c Change) frozenAnnotation() string {
	for _, key := range slices.Sorted(maps.Keys(c.Annotations)) {
		if strings.HasPrefix(key, corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix) {
			return "annotation " + key + " cannot change on a pod"
		}
	}
	return ""
}

// staleVariable names a variable that would keep its old value, as variables
// are read only when a container starts.
func (c Change) staleVariable(from, to *corev1.PodSpec) string {
	changed := map[string]bool{}
	for key := range c.Labels {
		changed["metadata.labels['"+key+"']"] = true
	}
	for key := range c.Annotations {
		changed["metadata.annotations['"+key+"']"] = true
	}
	for _, container := range slices.Concat(to.InitContainers, to.Containers) {
		for _, variable := range container.Env {
			var field string
			switch source := variable.ValueFrom; {
			case source == nil:
			case source.FieldRef != nil && changed[source.FieldRef.FieldPath]:
				field = source.FieldRef.FieldPath
			case source.ResourceFieldRef != nil && missesResize(&container, source.ResourceFieldRef, from, to):
				field = source.ResourceFieldRef.Resource
			}
			if field != "" {
				return fmt.Sprintf("variable %s of container %s reads %s", variable.Name, container.Name, field)
			}
		}
	}
	return ""
}

// missesResize is true if a request or limit that a container reads changes without restarting it.
func missesResize(reader *corev1.Container, selector *corev1.ResourceFieldSelector, from, to *corev1.PodSpec) bool {
	owner := cmp.Or(selector.ContainerName, reader.Name)
	list, text, _ := strings.Cut(selector.Resource, ".")
	name := corev1.ResourceName(text)
	valueIn := func(spec *corev1.PodSpec) resource.Quantity {
		switch i := slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == owner }); {
		case i < 0:
			return resource.Quantity{}
		case list == "limits":
			return spec.Containers[i].Resources.Limits[name]
		default:
			return spec.Containers[i].Resources.Requests[name]
		}
	}
	restarts := owner == reader.Name &&
		slices.Contains(reader.ResizePolicy, corev1.ContainerResizePolicy{ResourceName: name, RestartPolicy: corev1.RestartContainer})
	return !restarts && !valueIn(from).Equal(valueIn(to))
}

// MapChanges returns the merge patch between two maps, in which nil removes a key.
func MapChanges(from, to map[string]string) map[string]*string {
	changes := map[string]*string{}
	for key := range from {
		if _, kept := to[key]; !kept {
			changes[key] = nil
		}
	}
	for key, value := range to {
		if old, found := from[key]; !found || old != value {
			changes[key] = &value
		}
	}
	return changes
}

var resizable = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}

func resize(from, to corev1.ResourceList) {
	for _, name := range resizable {
		if old, wanted := from[name], to[name]; !old.IsZero() && !wanted.IsZero() {
			from[name] = wanted
		}
	}
}

// HasSizeOf reports whether a pod has every CPU and memory value that a template gives.
func HasSizeOf(pod, template *corev1.PodSpec) bool {
	lacks := func(actual, given corev1.ResourceList) bool {
		return slices.ContainsFunc(resizable, func(name corev1.ResourceName) bool {
			value, found := given[name]
			return found && !value.Equal(actual[name])
		})
	}
	_, wanted := podspec.WithSameDefaults(template, template)
	return !slices.ContainsFunc(wanted.Containers, func(given corev1.Container) bool {
		return slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool {
			return c.Name == given.Name && (lacks(c.Resources.Requests, given.Resources.Requests) || lacks(c.Resources.Limits, given.Resources.Limits))
		})
	})
}

func isGuaranteed(spec *corev1.PodSpec) bool {
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, name := range resizable {
			if limit := container.Resources.Limits[name]; limit.IsZero() || !limit.Equal(container.Resources.Requests[name]) {
				return false
			}
		}
	}
	return true
}

// Restarts reports whether the change restarts a container of a pod.
func (c Change) Restarts(spec *corev1.PodSpec) bool {
	for _, container := range spec.Containers {
		if image, found := c.Images[container.Name]; found && image != container.Image {
			return true
		}
		wanted, resized := c.Resources[container.Name]
		for _, policy := range container.ResizePolicy {
			name, current := policy.ResourceName, container.Resources
			if resized && policy.RestartPolicy == corev1.RestartContainer &&
				(!wanted.Requests[name].Equal(current.Requests[name]) || !wanted.Limits[name].Equal(current.Limits[name])) {
				return true
			}
		}
	}
	return false
}

type podPatch struct {
	Metadata struct {
		UID         types.UID          `json:"uid,omitempty"`
		Labels      map[string]*string `json:"labels,omitempty"`
		Annotations map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Containers []containerPatch `json:"containers,omitempty"`
	} `json:"spec,omitzero"`
}

type containerPatch struct {
	Name      string                      `json:"name"`
	Image     string                      `json:"image,omitempty"`
	Resources corev1.ResourceRequirements `json:"resources,omitzero"`
}

// Patch returns the strategic merge patch of the images and metadata. It
// applies to this very pod, whatever its kubelet has reported meanwhile.
func (c Change) Patch(pod *corev1.Pod) []byte {
	var patch podPatch
	patch.Metadata.UID, patch.Metadata.Labels, patch.Metadata.Annotations = pod.UID, c.Labels, c.Annotations
	for _, container := range pod.Spec.Containers {
		if image, found := c.Images[container.Name]; found {
			patch.Spec.Containers = append(patch.Spec.Containers, containerPatch{Name: container.Name, Image: image})
		}
	}
	return patch.marshal()
}

// ResizePatch returns the strategic merge patch for the pod's resize subresource.
func (c Change) ResizePatch(pod *corev1.Pod) []byte {
	var patch podPatch
	patch.Metadata.UID = pod.UID
	for _, container := range pod.Spec.Containers {
		if resources, found := c.Resources[container.Name]; found {
			patch.Spec.Containers = append(patch.Spec.Containers, containerPatch{Name: container.Name, Resources: resources})
		}
	}
	return patch.marshal()
}

func (p *podPatch) marshal() []byte {
	data, err := json.Marshal(p)
	if err != nil {
		panic(err) // It holds only strings and quantities.
	}
	return data
}
