package carrier

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	carrierv1alpha1 "github.com/quintet-operators/quintet/api/carrier/v1alpha1"
	"github.com/quintet-operators/quintet/api/naming"
	"github.com/quintet-operators/quintet/internal/reconcile"
	"github.com/quintet-operators/quintet/internal/rollout"
)

type squadReconciler struct{ *Operator }

// squadState is what a Squad's plan depends on.
type squadState struct {
	now time.Time
	// sets are in the order of their revisions.
	sets, orphanSets         []*carrierv1alpha1.GameServerSet
	archives, orphanArchives []*appsv1.ControllerRevision
	// servers are by the name of their set.
	servers map[string][]*carrierv1alpha1.GameServer
	// freeName is the name for a new set.
	freeName string
}

func (s *squadState) allServers() (all []*carrierv1alpha1.GameServer) {
	for _, servers := range s.servers {
		all = append(all, servers...)
	}
	return all
}

func (s *squadState) shares(squad *carrierv1alpha1.Squad, sets ...*carrierv1alpha1.GameServerSet) shares {
	all := make(shares, len(sets))
	for i, set := range sets {
		all[i] = &share{census: takeCensus(s.servers[set.Name], &squad.Spec.GameServerSetSpec, "")}
		if set.DeletionTimestamp == nil {
			all[i].size, all[i].unheard = int(set.Spec.Replicas), set.Status.ObservedGeneration != set.Generation
		}
	}
	return all
}

func (r squadReconciler) register() error {
	return reconcile.Loop[*carrierv1alpha1.Squad, *squadState, squadAction]{
		Objects: r.squads,
		Phases:  r,
		Wakers: []reconcile.Waker{
			r.sets.WakesOwner(squadKind, reconcile.NamedByLabel[*carrierv1alpha1.GameServerSet](carrierv1alpha1.SquadLabel)),
			r.revisions.WakesOwner(squadKind, reconcile.NamedByLabel[*appsv1.ControllerRevision](carrierv1alpha1.SquadLabel)),
			r.servers.WakesEach(reconcile.NamedByLabel[*carrierv1alpha1.GameServer](carrierv1alpha1.SquadLabel)),
		},
		Coalesce:       100 * time.Millisecond,
		Size:           func(squad *carrierv1alpha1.Squad) int { return int(squad.Status.Replicas) },
		StatusInterval: countInterval,
	}.Register()
}

// Observe counts the servers that a restore left ownerless with the set that is about to adopt them.
func (r squadReconciler) Observe(_ context.Context, squad *carrierv1alpha1.Squad) (*squadState, error) {
	state := &squadState{
		now:            r.env.Clock.Now(),
		sets:           r.sets.OwnedBy(squad),
		orphanSets:     orphansOf(r.sets, squad),
		archives:       r.revisions.OwnedBy(squad),
		orphanArchives: orphansOf(r.revisions, squad),
		servers:        map[string][]*carrierv1alpha1.GameServer{},
	}
	slices.SortFunc(state.sets, func(a, b *carrierv1alpha1.GameServerSet) int {
		return cmp.Or(cmp.Compare(revisionOf(a), revisionOf(b)), cmp.Compare(a.Name, b.Name))
	})
	for _, set := range state.sets {
		state.servers[set.Name] = append(r.servers.OwnedBy(set), orphansOf(r.servers, set)...)
	}
	// A set that was updated in place keeps the name of its first template.
	for collisions, taken := int32(0), true; taken; collisions++ {
		state.freeName = naming.Join(squad.Name, rollout.Hash(&squad.Spec.Template, collisions), validation.LabelValueMaxLength)
		_, taken = r.sets.Get(squad.Namespace, state.freeName)
	}
	return state, nil
}

// Act implements reconcile.Phases.
func (r squadReconciler) Act(ctx context.Context, squad *carrierv1alpha1.Squad, state *squadState, actions []squadAction) (err error) {
	for _, action := range actions {
		switch action := action.(type) {
		case adoptChildren:
			err = cmp.Or(r.sets.Adopt(ctx, squad, state.orphanSets...), r.revisions.Adopt(ctx, squad, state.orphanArchives...))
		case editSquad:
			err = r.editSquad(ctx, squad, action)
		case putSet:
			err = r.putSet(ctx, squad, action)
		case deleteSet:
			err = r.sets.DeleteUnchanged(ctx, action.set)
		case archiveSet:
			err = r.archive(ctx, squad, action.set)
		case deleteArchive:
			err = r.revisions.Delete(ctx, action.archive)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (edit editSquad) apply(squad *carrierv1alpha1.Squad) {
	if edit.endsRollback {
		squad.Spec.RollbackTo = nil
	}
	if edit.template != nil {
		squad.Spec.Template = *edit.template
	}
	delete(squad.Annotations, carrierv1alpha1.RolledBackAnnotation)
	if edit.rolledBackTo != "" {
		metav1.SetMetaDataAnnotation(&squad.ObjectMeta, carrierv1alpha1.RolledBackAnnotation, edit.rolledBackTo)
	}
}

func (r squadReconciler) editSquad(ctx context.Context, squad *carrierv1alpha1.Squad, edit editSquad) error {
	if _, err := r.squads.Patch(ctx, squad, edit.apply); err != nil || !edit.endsRollback {
		return err
	}
	eventType := corev1.EventTypeNormal
	if edit.template == nil {
		eventType = corev1.EventTypeWarning
	}
	r.env.Recorder.Eventf(squad, nil, eventType, edit.event.reason, "Rollback", "%s", edit.event.message)
	return nil
}

func (r squadReconciler) putSet(ctx context.Context, squad *carrierv1alpha1.Squad, put putSet) error {
	var from int32
	var set *carrierv1alpha1.GameServerSet
	var err error
	if put.stored == nil {
		if set, err = r.sets.Create(ctx, put.wanted); apierrors.IsAlreadyExists(err) {
			return errors.Join(reconcile.ErrStale, err)
		}
		err = reconcile.Because(reasonFailedCreate, err)
	} else {
		from = put.stored.Spec.Replicas
		set, err = r.sets.Patch(ctx, put.stored, put.wanted.DeepCopyInto)
	}
	if err == nil && set.Spec.Replicas != from {
		r.env.Recorder.Eventf(squad, set, corev1.EventTypeNormal, "ScalingGameServerSet", "Scale", "Scaled %s from %d to %d", set.Name, from, set.Spec.Replicas)
	}
	return err
}

func (r squadReconciler) archive(ctx context.Context, squad *carrierv1alpha1.Squad, set *carrierv1alpha1.GameServerSet) error {
	archive, err := newArchive(squad, set)
	if err == nil {
		_, err = r.revisions.Create(ctx, archive)
	}
	return client.IgnoreAlreadyExists(err)
}
