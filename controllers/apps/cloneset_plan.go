package apps

import (
	"slices"

	appsv1alpha1 "github.com/quintet-operators/quintet/api/apps/v1alpha1"
	"github.com/quintet-operators/quintet/internal/rollout"
)

// Plan implements reconcile.Phases.
//
// Two bounds hold in every plan, whichever of its actions succeed: no pod is
// created beyond replicas + maxSurge, and no available pod is taken while only
// replicas - maxUnavailable are available.
func (*cloneSetReconciler) Plan(_ *appsv1alpha1.CloneSet, s *state) []action {
	p := &planner{state: s, picked: map[*instance]bool{}, busy: map[*instance]bool{}}
	if p.planOwnership(); len(p.actions) > 0 {
		return p.actions
	}
	p.classify()
	if p.planRoles(); len(p.actions) > 0 {
		return p.actions
	}
	p.planRevisions()
	p.planLeaving()
	extra := p.surgeWanted()
	p.planScaleIn(extra)
	p.planScaleOut(extra)
	p.planUpdates()
	p.planSurgeRemoval(extra)
	p.planTending()
	p.planClaims()
	return p.actions
}

// planner builds one plan.
type planner struct {
	*state
	actions []action

	// Every active pod is one of these three. Only a set that keeps claims has stand-ins.
	members, standIns, leaving []*instance
	// vacancies have claims and wait for a pod, the worthiest first.
	vacancies []*instance

	// total counts the pods against the surge bound.
	total int
	// slack is how many more available pods may be taken.
	slack int
	// arriving is how many members are yet to be created of the update revision.
	arriving int
	// picked pods are being deleted or updated, or wait for a hook to allow that.
	// Busy ones have an action.
	picked, busy map[*instance]bool
}

func (p *planner) add(a action) { p.actions = append(p.actions, a) }

func (p *planner) addFor(i *instance, a action) {
	p.add(a)
	p.busy[i] = true
}

func (p *planner) classify() {
	p.slack = count(p.instances, isAvailable) - (p.replicas - p.budget.Unavailable)
	replacesAtOnce := p.set.Labels[appsv1alpha1.ExcludePreparingDeleteLabel] == "true"
	for _, i := range p.instances {
		if !i.active {
			if p.keepsClaims && len(i.claims) > 0 && !i.named(p.state) {
				p.vacancies = append(p.vacancies, i)
			}
			continue
		}
		// A pod that is only being recreated holds its place, as its successor needs its claims.
		holdsPlace := i.leftToRecreate(p.state) || p.keepsClaims && i.annotated(recreatingAnnotation)
		preparing := i.lifecycle == appsv1alpha1.PreparingDelete && (!holdsPlace || i.named(p.state))
		if !preparing || !replacesAtOnce {
			p.total++
		}
		switch {
		case i.named(p.state) || preparing && (replacesAtOnce || p.marksNotReady()):
			p.leaving = append(p.leaving, i)
		case p.keepsClaims && i.role == surge:
			p.standIns = append(p.standIns, i)
		default:
			p.members = append(p.members, i)
		}
	}
	p.vacancies = sortedBy(p.vacancies, func(i *instance) []int64 {
		return []int64{first(i.role != spare), first(i.pod != nil), first(!i.losingClaims)}
	})
}

// take spends the budget on a pod, if it is available, and reports whether it may be disturbed.
func (p *planner) take(i *instance) bool {
	if i.available {
		if p.slack <= 0 {
			return false
		}
		p.slack--
	}
	p.picked[i] = true
	return true
}

// remove deletes a pod, or asks the preDelete hook to let it go.
func (p *planner) remove(i *instance, recreating bool) {
	switch {
	case !holds(p.hooks.PreDelete, i.pod):
		p.addFor(i, deletePod{instance: i, withClaims: !p.keepsClaims || !recreating})
	case i.pod.Labels[appsv1alpha1.LifecycleStateLabel] != string(appsv1alpha1.PreparingDelete):
		p.addFor(i, setState{instance: i, to: appsv1alpha1.PreparingDelete, recreating: recreating})
	}
}

// planLeaving deletes the pods that were named or have finished, and drops the names of those that are gone.
func (p *planner) planLeaving() {
	// A pause allows no surge, without which maxUnavailable rounds up. Only named
	// pods get the difference: old ones must still cover for a surge that has failed.
	lent := 0
	if strategy := &p.set.Spec.UpdateStrategy; strategy.Paused {
		lent = max(rollout.RoundUp(strategy.MaxUnavailable, p.replicas)-p.budget.Unavailable, 0)
	}
	p.slack += lent
	for _, i := range deletionOrder(p.state, p.leaving) {
		if p.take(i) {
			p.remove(i, false)
		}
	}
	p.slack -= lent

	remaining := map[string]bool{}
	for _, i := range p.instances {
		if i.finished() {
			p.remove(i, !i.named(p.state))
		}
		if i.listed && (i.active || len(i.claims) > 0) {
			remaining[i.name(p.set)] = true
		}
	}
	names := p.set.Spec.ScaleStrategy.PodsToDelete
	if keep := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !remaining[name] }); len(keep) < len(names) {
		p.add(forgetNames{keep})
	}
}

// planTending moves on the pods that need nothing else: pending changes, readiness gates, lifecycle states.
func (p *planner) planTending() {
	var changes []action
	for _, i := range p.instances {
		if !i.active || p.busy[i] {
			continue
		}
		gates := wantedGates(p.state, i)
		switch next := nextState(p.state, i); {
		case i.progress.pending && !p.now.Before(i.progress.due):
			changes = append(changes, applyPending{i})
		case len(gates) > 0:
			p.add(setGates{i.pod, gates})
		case next != i.lifecycle && !p.picked[i]:
			p.add(setState{instance: i, to: next})
		}
	}
	// These come last, as a policy may refuse an image, and a refusal ends the stage.
	p.actions = append(p.actions, changes...)
}

// planClaims grows claims, and deletes those that are not to outlive their pods.
func (p *planner) planClaims() {
	for _, i := range p.instances {
		vacated := i.pod == nil || i.pod.DeletionTimestamp != nil
		if vacated && len(i.claims) > 0 && (!p.keepsClaims || i.named(p.state) || i.role == surge && !p.picked[i]) {
			p.add(deleteClaims{i})
		}
	}
	if growable, _ := p.undersizedClaims(); !p.set.Spec.UpdateStrategy.Paused {
		for _, grow := range growable {
			p.add(grow)
		}
	}
}
