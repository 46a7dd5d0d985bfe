package carrier

import (
	"encoding/json"
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	carrierv1alpha1 "github.com/quintet-operators/quintet/api/carrier/v1alpha1"
	"github.com/quintet-operators/quintet/api/naming"
	"github.com/quintet-operators/quintet/internal/rollout"
)

const changeCauseAnnotation = "kubernetes.io/change-cause"

// revision is one of a Squad's templates. It lives in a set, or, once an
// in-place update has overwritten that, in an archive.
type revision struct {
	number   int64
	template *carrierv1alpha1.GameServerTemplate
	set      *carrierv1alpha1.GameServerSet
	archive  *appsv1.ControllerRevision
}

func historyOf(sets []*carrierv1alpha1.GameServerSet, archives []*appsv1.ControllerRevision) rollout.History[revision] {
	var revisions []revision
	for _, archive := range archives {
		template := &carrierv1alpha1.GameServerTemplate{}
		if json.Unmarshal(archive.Data.Raw, template) == nil {
			revisions = append(revisions, revision{number: archive.Revision, template: template, archive: archive})
		}
	}
	for _, set := range sets {
		revisions = append(revisions, revision{number: revisionOf(set), template: &set.Spec.Template, set: set})
	}
	return rollout.NewHistory(revisions, func(r revision) int64 { return r.number })
}

// revisionOf is zero for a set that has no number.
func revisionOf(set *carrierv1alpha1.GameServerSet) int64 {
	number, _ := strconv.ParseInt(set.Annotations[carrierv1alpha1.RevisionAnnotation], 10, 64)
	return number
}

func newArchive(squad *carrierv1alpha1.Squad, set *carrierv1alpha1.GameServerSet) (*appsv1.ControllerRevision, error) {
	data, err := rollout.RevisionData(&set.Spec.Template)
	return &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       squad.Namespace,
			Name:            naming.Join(squad.Name, fmt.Sprint(hashOfSet(set), "-", revisionOf(set)), validation.DNS1123SubdomainMaxLength),
			Labels:          map[string]string{carrierv1alpha1.SquadLabel: squad.Name},
			Annotations:     changeCause(set),
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(squad, squadKind)},
		},
		Revision: revisionOf(set),
		Data:     data,
	}, err
}

// changeCause returns the annotation that says why a template was changed, if the object has it.
func changeCause(object metav1.Object) map[string]string {
	if cause, found := object.GetAnnotations()[changeCauseAnnotation]; found {
		return map[string]string{changeCauseAnnotation: cause}
	}
	return nil
}

// rollbackTarget returns the revision that spec.rollbackTo names.
func rollbackTarget(squad *carrierv1alpha1.Squad, history rollout.History[revision]) (revision, bool) {
	number := squad.Spec.RollbackTo.Revision
	return history.Newest(func(r revision) bool {
		if number == 0 {
			return !rollout.SameServerTemplate(r.template, &squad.Spec.Template)
		}
		return r.number == number
	})
}

// rollbackObstacle says why the Squad's strategy cannot go back to a revision, if it cannot.
func rollbackObstacle(squad *carrierv1alpha1.Squad, target revision) string {
	if squad.Spec.Strategy.Type != carrierv1alpha1.InplaceUpdate {
		return ""
	}
	if faults := target.template.InplaceFaults(&squad.Spec.Template, ""); len(faults) > 0 {
		return fmt.Sprintf("revision %d differs in %s, which InplaceUpdate cannot change; choose another strategy", target.number, faults[0].Field)
	}
	return ""
}
