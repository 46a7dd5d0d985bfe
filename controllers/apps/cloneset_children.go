package apps

import (
	"context"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"

	appsv1alpha1 "github.com/quintet-operators/quintet/api/apps/v1alpha1"
	"github.com/quintet-operators/quintet/api/naming"
	"github.com/quintet-operators/quintet/api/rules"
	"github.com/quintet-operators/quintet/internal/reconcile"
)

const idLength = 5

func podName(set *appsv1alpha1.CloneSet, id string) string {
	return naming.Join(set.Name, id, validation.DNS1123SubdomainMaxLength)
}

func claimName(set *appsv1alpha1.CloneSet, template, id string) string {
	return naming.Join(template+"-"+set.Name, id, validation.DNS1123SubdomainMaxLength)
}

// childMetadata copies what a template may say about a child. Its maps are never nil.
func childMetadata(set *appsv1alpha1.CloneSet, name string, template *metav1.ObjectMeta) metav1.ObjectMeta {
	metadata := metav1.ObjectMeta{
		Namespace: set.Namespace, Name: name,
		Labels:          labels.Merge(template.Labels, nil),
		Annotations:     labels.Merge(template.Annotations, nil),
		Finalizers:      slices.Clone(template.Finalizers),
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, cloneSetKind)},
	}
	if !set.Spec.Selects(rules.ProtectionLabel) {
		delete(metadata.Labels, rules.ProtectionLabel)
	}
	return metadata
}

// revisionLabels tie a pod to a revision. Those that the selector reads are the user's.
func revisionLabels(s *state, r *revision) map[string]string {
	marks := map[string]string{appsv1.ControllerRevisionHashLabelKey: r.name}
	if len(r.name) > validation.DNS1123LabelMaxLength {
		marks[appsv1.ControllerRevisionHashLabelKey] = r.hash
	}
	if !s.set.Spec.Selects(appsv1.DefaultDeploymentUniqueLabelKey) {
		marks[appsv1.DefaultDeploymentUniqueLabelKey] = r.hash
	}
	return marks
}

// claimTemplatesOf returns the set's claim templates, and those that it has
// dropped since an older revision, whose containers still mount them.
func claimTemplatesOf(s *state, r *revision) []corev1.PersistentVolumeClaim {
	templates := slices.Clone(s.set.Spec.VolumeClaimTemplates)
	for _, recorded := range r.claims {
		if r != s.history.update && !slices.ContainsFunc(templates, func(t corev1.PersistentVolumeClaim) bool { return t.Name == recorded.Name }) {
			templates = append(templates, recorded)
		}
	}
	return templates
}

func newPod(s *state, r *revision, id string, as role) *corev1.Pod {
	template := appsv1alpha1.PodTemplateWithClaims(r.template, claimTemplatesOf(s, r), func(name string) string { return claimName(s.set, name, id) })
	pod := &corev1.Pod{ObjectMeta: childMetadata(s.set, podName(s.set, id), &template.ObjectMeta), Spec: template.Spec}
	maps.Copy(pod.Labels, revisionLabels(s, r))
	pod.Labels[appsv1alpha1.InstanceIDLabel] = id
	if as == surge {
		pod.Annotations[roleAnnotation] = string(surge)
	}
	if s.hasHooks() {
		enter(pod, appsv1alpha1.PreparingNormal, s.now)
	} else {
		enter(pod, appsv1alpha1.Normal, s.now)
	}

	addGate := func(gate corev1.PodConditionType, used bool) {
		if used && !hasGate(&pod.Spec, gate) {
			pod.Spec.ReadinessGates = append(pod.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: gate})
		}
	}
	addGate(appsv1alpha1.InPlaceUpdateReady, s.updatesInPlace())
	addGate(appsv1alpha1.KruisePodReady, s.marksNotReady())
	return pod
}

func newClaim(s *state, template *corev1.PersistentVolumeClaim, id string, as role) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: childMetadata(s.set, claimName(s.set, template.Name, id), &template.ObjectMeta),
		Spec:       *template.Spec.DeepCopy(),
	}
	maps.Copy(claim.Labels, s.set.Spec.Selector.MatchLabels)
	claim.Labels[appsv1alpha1.InstanceIDLabel], claim.Annotations[roleAnnotation] = id, string(as)
	return claim
}

func enter(pod *corev1.Pod, lifecycle appsv1alpha1.LifecycleState, now time.Time) {
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1alpha1.LifecycleStateLabel, string(lifecycle))
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, appsv1alpha1.LifecycleTimestampAnnotation, now.UTC().Format(time.RFC3339))
}

// createPod creates a pod, after those of its claims that are missing.
type createPod struct {
	// id is empty for a new instance.
	id       string
	revision *revision
	role     role
	// limited is true if scaleStrategy.maxUnavailable holds back further pods.
	limited bool
}

func (createPod) stage() stage { return creating }

func (a createPod) apply(ctx context.Context, r *cloneSetReconciler, s *state) error {
	if a.id != "" {
		return a.create(ctx, r, s, a.id)
	}
	id := rand.String(idLength)
	for s.hasInstance(id) {
		id = rand.String(idLength)
	}
	err := a.create(ctx, r, s, id)
	if apierrors.IsAlreadyExists(err) {
		// Another create of this pass drew the same ID. The next pass draws again.
		return reconcile.ErrStale
	}
	return err
}

func (a createPod) create(ctx context.Context, r *cloneSetReconciler, s *state, id string) error {
	for _, template := range claimTemplatesOf(s, a.revision) {
		claim := newClaim(s, &template, id, a.role)
		if existing, found := r.claims.Get(claim.Namespace, claim.Name); found && metav1.IsControlledBy(existing, s.set) {
			continue
		}
		if _, err := r.claims.Create(ctx, claim); err != nil {
			return err
		}
	}
	pod, err := r.pods.Create(ctx, newPod(s, a.revision, id, a.role))
	if err != nil {
		return err
	}
	// Opening the gates before the kubelet first reports saves it a second report.
	// If this fails, the next pass does it again and tells why.
	_, _ = r.setConditions(ctx, pod, wantedGates(s, &instance{pod: pod})...)
	return nil
}

// deletePod deletes a pod, and maybe its claims.
type deletePod struct {
	*instance
	withClaims bool
}

func (deletePod) stage() stage { return deleting }

// apply deletes the pod first: a hook or a policy may yet keep it, and a claim's
// deletion cannot be taken back. A crash in between leaves the claims as spares.
func (a deletePod) apply(ctx context.Context, r *cloneSetReconciler, s *state) error {
	remove := r.pods.Delete
	if s.hooks.PreDelete != nil {
		// The hook may have taken hold since the pod was read.
		remove = r.pods.DeleteUnchanged
	}
	if err := remove(ctx, a.pod); err != nil || !a.withClaims {
		return err
	}
	return deleteClaims{a.instance}.apply(ctx, r, s)
}

type deleteClaims struct{ *instance }

func (deleteClaims) stage() stage { return tidying }

func (a deleteClaims) apply(ctx context.Context, r *cloneSetReconciler, _ *state) error {
	for _, claim := range a.claims {
		if err := r.claims.Delete(ctx, claim); err != nil {
			return err
		}
	}
	return nil
}

// assignRole records what an instance is for.
type assignRole struct {
	*instance
	to role
}

func (assignRole) stage() stage { return preparing }

func (a assignRole) apply(ctx context.Context, r *cloneSetReconciler, _ *state) error {
	for _, claim := range a.claims {
		if _, err := r.claims.Patch(ctx, claim, func(c *corev1.PersistentVolumeClaim) {
			metav1.SetMetaDataAnnotation(&c.ObjectMeta, roleAnnotation, string(a.to))
		}); err != nil {
			return err
		}
	}
	if !a.active {
		return nil
	}
	_, err := r.pods.Patch(ctx, a.pod, func(pod *corev1.Pod) { delete(pod.Annotations, roleAnnotation) })
	return err
}

// markLeftToRecreate records what Kruise's label on a pod means, as a rollback would hide that.
type markLeftToRecreate struct{ pod *corev1.Pod }

func (markLeftToRecreate) stage() stage { return preparing }

func (a markLeftToRecreate) apply(ctx context.Context, r *cloneSetReconciler, _ *state) error {
	_, err := r.pods.Patch(ctx, a.pod, func(pod *corev1.Pod) {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, leftToRecreateAnnotation, "true")
	})
	return err
}

// growClaim raises a claim's request to its template's.
type growClaim struct {
	claim    *corev1.PersistentVolumeClaim
	template *corev1.PersistentVolumeClaim
}

func (growClaim) stage() stage { return growing }

func (a growClaim) apply(ctx context.Context, r *cloneSetReconciler, _ *state) error {
	_, err := r.claims.Patch(ctx, a.claim, func(claim *corev1.PersistentVolumeClaim) {
		claim.Spec.Resources.Requests[corev1.ResourceStorage] = *a.template.Spec.Resources.Requests.Storage()
	})
	return err
}

// undersizedClaims returns the growth that bound claims lack, by whether their class allows it.
func (s *state) undersizedClaims() (possible, impossible []growClaim) {
	for t := range s.set.Spec.VolumeClaimTemplates {
		template := &s.set.Spec.VolumeClaimTemplates[t]
		for _, i := range s.instances {
			for _, claim := range i.claims {
				switch {
				case claim.Status.Phase != corev1.ClaimBound || claim.Name != claimName(s.set, template.Name, i.id):
				case claim.Spec.Resources.Requests.Storage().Cmp(*template.Spec.Resources.Requests.Storage()) >= 0:
				case claim.Spec.StorageClassName != nil && s.expandable[*claim.Spec.StorageClassName]:
					possible = append(possible, growClaim{claim, template})
				default:
					impossible = append(impossible, growClaim{claim, template})
				}
			}
		}
	}
	return possible, impossible
}

// forgetNames leaves only some names in podsToDelete.
type forgetNames struct{ keep []string }

func (forgetNames) stage() stage { return preparing }

func (a forgetNames) apply(ctx context.Context, r *cloneSetReconciler, s *state) error {
	_, err := r.sets.Patch(ctx, s.set, func(set *appsv1alpha1.CloneSet) { set.Spec.ScaleStrategy.PodsToDelete = a.keep })
	return err
}
