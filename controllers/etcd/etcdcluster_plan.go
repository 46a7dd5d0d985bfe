package etcd

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
	"github.com/quintet-operators/quintet/internal/reconcile"
)

// step is the next thing to do for a cluster, which may be to wait, and how the cluster stands meanwhile.
type step struct {
	verdict reconcile.Verdict
	actions []clusterAction
}

func do(verdict reconcile.Verdict, actions ...clusterAction) *step {
	return &step{verdict: verdict, actions: actions}
}

// Plan keeps the objects around the members, and takes one step. What has been
// learned is written down first, so no step rests on what a restart would forget.
func (clusterReconciler) Plan(_ *etcdv1alpha1.EtcdCluster, s *clusterState) []clusterAction {
	actions := s.records()
	if len(actions) == 0 {
		actions = s.nextStep().actions
	}
	return slices.Concat([]clusterAction{provide{}}, actions, s.growVolumes())
}

// nextStep asks each rule in turn, most urgent first. No rule remembers
// anything: each reads its progress from etcd and from the objects.
func (s *clusterState) nextStep() *step {
	for _, rule := range []func() *step{
		s.hold, s.found, s.resume, s.regainAccess, s.awaitQuorum,
		// From here on a quorum has given the member list.
		s.refuseForeign, s.tidy, s.clearStrayPod, s.settleURLs, s.join, s.heal, s.updateUnhealthy, s.settleCorruption, s.winSpace,
		s.shrink, s.promote, s.haltRollout, s.grow, s.roll, s.awaitHealth, s.defragment,
	} {
		if next := rule(); next != nil {
			return next
		}
	}
	return do(reconcile.Ready("Healthy", "%d of %d members serve", len(s.serving()), s.replicas()))
}

// hold stops everything while it is not clear what the volumes hold, or what members would run with.
func (s *clusterState) hold() *step {
	filling := s.members.where(func(m *member) bool { return m.hasVolume() && m.mark(etcdv1alpha1.FillingAnnotation) != "" }).last()
	_, faults := s.cluster.Spec.Validate(specPath)
	switch {
	case len(faults) > 0 && len(s.members) == 0:
		return do(reconcile.Stalled("InvalidSpec", "%v", faults.ToAggregate()))
	case filling != nil:
		return do(reconcile.Progressing("Restoring", "Claim %s is being filled by %s", filling.name, filling.mark(etcdv1alpha1.FillingAnnotation)))
	case len(s.strangers) > 0:
		return do(reconcile.Stalled("ClusterIDMismatch",
			"The cluster's ID is %s, but %s. Nothing is changed meanwhile. Delete the claim and the pod of each member whose data is not wanted; "+
				"if it is the ID that is out of date, remove the annotation %s from the cluster and its claims",
			s.id, strings.Join(s.strangers, ", "), etcdv1alpha1.ClusterIDAnnotation))
	case s.certificates.fault != nil:
		return do(reconcile.Stalled("InvalidCertificate", "%v", s.certificates.fault))
	case !s.certificates.present:
		return do(reconcile.Progressing("IssuingCertificates", "The members' certificates are being issued"))
	}
	return nil
}

// records adopts orphans, and writes down what a quorum has confirmed.
func (s *clusterState) records() []clusterAction {
	var actions []clusterAction
	for _, m := range s.members {
		if m.peer != nil && isOrphan(m.peer) {
			actions = append(actions, adoptPeer{m})
		}
	}
	if len(actions) > 0 || s.speaker == nil || len(s.strangers) > 0 {
		return actions
	}
	if s.cluster.Annotations[etcdv1alpha1.ClusterIDAnnotation] == "" {
		actions = append(actions, recordClusterID{})
	}
	var seals []clusterAction
	for _, m := range s.listed().where((*member).hasVolume) {
		if m.reading == nil {
			// Left alone with founders that bear no ID, a cluster that is applied again would go on founding.
			if isFounder(m) && !s.hasOurData(m) {
				actions = append(actions, markClaim{m, merged(m.claim.Annotations, s.clusterMarks())})
			}
			continue
		}
		marks := merged(m.claim.Annotations, s.clusterMarks(), map[string]string{
			etcdv1alpha1.PeerURLAnnotation: selfOf(m.peer).PeerURL(),
			etcdv1alpha1.VersionAnnotation: m.version(),
		})
		delete(marks, etcdv1alpha1.BootstrapAnnotation)
		delete(marks, etcdv1alpha1.RetiredAnnotation) // It serves, so it was never removed.
		if m != s.surplus() && s.condemnation(m) == "" {
			delete(marks, etcdv1alpha1.DiscardAnnotation)
		}
		if m.unmarked() {
			marks[etcdv1alpha1.RootOwnedAnnotation] = "true"
		}
		if !maps.Equal(marks, m.claim.Annotations) {
			actions = append(actions, markClaim{m, marks})
		}
		if !equality.Semantic.DeepEqual(m.peer.Spec.Bootstrap, sealed()) {
			seals = append(seals, sealPeer{m})
		}
	}
	return append(actions, seals...)
}

func (s *clusterState) growVolumes() []clusterAction {
	var actions []clusterAction
	size := s.wantedSize()
	for _, m := range s.kept() {
		if m.claim.Status.Phase == corev1.ClaimBound && m.claim.Spec.Resources.Requests.Storage().Cmp(size) < 0 {
			actions = append(actions, growClaim{m, size})
		}
	}
	return actions
}
