package apps

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	appsv1alpha1 "github.com/quintet-operators/quintet/api/apps/v1alpha1"
	"github.com/quintet-operators/quintet/api/naming"
	"github.com/quintet-operators/quintet/internal/rollout"
)

const (
	revisionHashLabel = "controller.kubernetes.io/hash"
	// claimTemplatesAnnotation holds the claim templates that last went with a
	// revision. They stay out of its data, which `rollout undo` applies to the set.
	claimTemplatesAnnotation = "quintet.dev/cloneset-claim-templates"
	// currentAnnotation is highest on the current revision. Unlike status, it survives a restore.
	currentAnnotation = "quintet.dev/cloneset-current"
)

// revisionData is a ControllerRevision's data: a patch that sets the template.
type revisionData struct {
	Spec struct {
		Template struct {
			Patch                  string `json:"$patch"`
			corev1.PodTemplateSpec `json:",inline"`
		} `json:"template"`
	} `json:"spec"`
}

// revision is one template of a set.
type revision struct {
	name, hash string
	// stored is nil until the revision is created.
	stored   *appsv1.ControllerRevision
	template *corev1.PodTemplateSpec
	// claims is nil where Kruise left no record of them.
	claims []corev1.PersistentVolumeClaim
	// route is how this revision's pods get to the update revision; see state.routeOf.
	route *route
}

func (r *revision) currentMark() int {
	if r.stored == nil {
		return 0
	}
	mark, _ := strconv.Atoi(r.stored.Annotations[currentAnnotation])
	return mark
}

// history is the revisions of a set.
type history struct {
	rollout.History[*revision]
	byHash map[string]*revision
	// update is the revision of the set's template, and current the last that all pods were of.
	update, current *revision
	collisions      int32
}

func newHistory(set *appsv1alpha1.CloneSet, stored []*appsv1.ControllerRevision, taken func(name string) bool) history {
	h := history{byHash: map[string]*revision{}, collisions: ptr.Deref(set.Status.CollisionCount, 0)}
	slices.SortFunc(stored, func(a, b *appsv1.ControllerRevision) int { return cmp.Compare(a.Name, b.Name) })
	revisions := make([]*revision, len(stored))
	for i, object := range stored {
		revisions[i] = decodeRevision(object)
		h.byHash[revisions[i].hash] = revisions[i]
	}
	h.History = rollout.NewHistory(revisions, func(r *revision) int64 { return r.stored.Revision })

	h.update, _ = h.Newest(func(r *revision) bool { return rollout.SameTemplate(r.template, &set.Spec.Template) })
	for h.update == nil {
		hash := rollout.Hash(&set.Spec.Template, h.collisions)
		if name := revisionName(set, hash); taken(name) {
			h.collisions++
		} else {
			h.update = &revision{name: name, hash: hash}
			h.byHash[hash] = h.update
		}
	}
	h.update.template = &set.Spec.Template
	return h
}

// decodeRevision gives unreadable data an empty template, which matches none.
func decodeRevision(object *appsv1.ControllerRevision) *revision {
	var data revisionData
	_ = json.Unmarshal(object.Data.Raw, &data)
	r := &revision{name: object.Name, hash: hashOf(object.Name), stored: object, template: &data.Spec.Template.PodTemplateSpec}
	if record, found := object.Annotations[claimTemplatesAnnotation]; found {
		_ = json.Unmarshal([]byte(record), &r.claims)
	}
	return r
}

// sameClaims passes over the defaults that Kruise stores in claim templates, which the next apply drops.
func sameClaims(a, b []corev1.PersistentVolumeClaim) bool {
	withDefaults := func(claim corev1.PersistentVolumeClaim) corev1.PersistentVolumeClaim {
		claim.Spec.VolumeMode = cmp.Or(claim.Spec.VolumeMode, new(corev1.PersistentVolumeFilesystem))
		return corev1.PersistentVolumeClaim{ObjectMeta: claim.ObjectMeta, Spec: claim.Spec}
	}
	return slices.EqualFunc(a, b, func(a, b corev1.PersistentVolumeClaim) bool {
		return equality.Semantic.DeepEqual(withDefaults(a), withDefaults(b))
	})
}

// revisionName fits a label value, which it becomes on pods.
func revisionName(set *appsv1alpha1.CloneSet, hash string) string {
	return naming.Join(set.Name, hash, validation.DNS1123LabelMaxLength)
}

func (h *history) settleCurrent(s *state) {
	updated, old := count(s.instances, isUpdated), filter(s.instances, isOld)
	if len(old) == 0 && updated == s.replicas {
		h.current = h.update
		return
	}
	var marked, ofOldPod *revision
	if mark := h.highestMark(); mark > 0 {
		marked, _ = h.Newest(func(r *revision) bool { return r.currentMark() == mark })
	}
	if len(old) > 0 {
		ofOldPod = h.byHash[old[0].hash]
	}
	// The mark is written at once, while status may be held back.
	h.current = cmp.Or(marked, h.byHash[hashOf(s.set.Status.CurrentRevision)], ofOldPod, h.update)
}

func (h *history) highestMark() (mark int) {
	for _, r := range h.Revisions {
		mark = max(mark, r.currentMark())
	}
	return mark
}

// planRevisions stores the update revision, marks the current one and prunes the rest.
func (p *planner) planRevisions() {
	h, set := &p.history, p.set
	for _, r := range slices.Compact([]*revision{h.update, h.current}) {
		save := saveRevision{revision: r, annotations: map[string]string{}}
		if mark := h.highestMark(); r == h.current && (mark == 0 || r.currentMark() < mark) {
			save.annotations[currentAnnotation] = strconv.Itoa(mark + 1)
		}
		if r == h.update && (r.claims == nil || !sameClaims(r.claims, set.Spec.VolumeClaimTemplates)) {
			save.annotations[claimTemplatesAnnotation] = string(mustMarshal(append([]corev1.PersistentVolumeClaim{}, set.Spec.VolumeClaimTemplates...)))
		}
		if r == h.update && (r.stored == nil || r.stored.Revision < h.Next()-1) {
			save.number = h.Next()
		}
		if save.number > 0 || len(save.annotations) > 0 {
			p.add(save)
		}
	}

	inUse := map[string]bool{h.update.hash: true, h.current.hash: true}
	for _, i := range p.instances {
		inUse[i.hash] = true
	}
	for _, r := range h.Expired(int(ptr.Deref(set.Spec.RevisionHistoryLimit, 10)), func(r *revision) bool { return inUse[r.hash] }) {
		p.add(deleteRevision{r.stored})
	}
}

// saveRevision creates or amends a revision. A number of 0 keeps the one it has.
type saveRevision struct {
	revision    *revision
	number      int64
	annotations map[string]string
}

func (saveRevision) stage() stage { return preparing }

func (a saveRevision) apply(ctx context.Context, r *cloneSetReconciler, s *state) error {
	amend := func(object *appsv1.ControllerRevision) {
		if a.number > 0 {
			// The set's annotations carry the change cause that `rollout history` shows.
			object.Revision, object.Annotations = a.number, labels.Merge(object.Annotations, s.set.Annotations)
			delete(object.Annotations, corev1.LastAppliedConfigAnnotation)
		}
		object.Annotations = labels.Merge(object.Annotations, a.annotations)
	}
	if a.revision.stored != nil {
		_, err := r.revisions.Patch(ctx, a.revision.stored, amend)
		return err
	}
	var data revisionData
	data.Spec.Template.Patch, data.Spec.Template.PodTemplateSpec = "replace", *a.revision.template
	encoded, err := rollout.RevisionData(&data)
	if err != nil {
		return err
	}
	object := &appsv1.ControllerRevision{ObjectMeta: childMetadata(s.set, a.revision.name, &metav1.ObjectMeta{Labels: a.revision.template.Labels})}
	object.Labels[revisionHashLabel], object.Data = a.revision.hash, encoded
	amend(object)
	_, err = r.revisions.Create(ctx, object)
	return err
}

type deleteRevision struct{ object *appsv1.ControllerRevision }

func (deleteRevision) stage() stage { return tidying }

func (a deleteRevision) apply(ctx context.Context, r *cloneSetReconciler, _ *state) error {
	return r.revisions.Delete(ctx, a.object)
}

func mustMarshal[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // Only API types and plain structs come here.
	}
	return data
}
