package etcd

import (
	"cmp"
	"encoding/json"
	"maps"

	"k8s.io/apimachinery/pkg/util/sets"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
	"github.com/quintet-operators/quintet/internal/reconcile"
)

// The rules that start members while there may be no quorum to ask.

// found starts all members at once, if nothing says that there has ever been data.
func (s *clusterState) found() *step {
	if s.id != "" {
		return nil
	}
	bootstrap := &etcdv1alpha1.Bootstrap{
		InitialClusterState: etcdv1alpha1.InitialClusterStateNew,
		Static:              &etcdv1alpha1.StaticBootstrap{InitialCluster: etcdv1alpha1.Founders(s.cluster.Name, int32(s.replicas()))},
		Token:               etcdv1alpha1.Token(s.cluster.Name, s.cluster.UID),
	}
	if traces := s.members.except((*member).isRetired); len(traces) > 0 {
		// A founding that was cut short is finished as it was begun.
		founder := traces.where((*member).hasVolume).where(isFounder).last()
		if founder == nil {
			return nil
		}
		bootstrap = founder.bootstrap()
	}

	var founding foundMembers
	for _, founder := range bootstrap.Static.InitialCluster {
		m := s.members.where(func(m *member) bool { return m.name == founder.Name }).last()
		switch {
		case m == nil:
			founding = append(founding, s.newMember(founder, bootstrap))
		case m.isRetired():
			return do(reconcile.Stalled("ClaimInTheWay", "Claim %s was kept from an earlier cluster; delete it to found a new one", m.name))
		case m.claim == nil:
			claim := s.newMember(founder, bootstrap).claim
			if m.peer != nil {
				claim.Annotations[etcdv1alpha1.VersionAnnotation] = m.peer.Spec.Version
			}
			founding = append(founding, startMember{claim: claim})
		}
	}
	if len(founding) == 0 {
		return nil
	}
	return do(reconcile.Progressing("Founding", "Starting %d members", len(bootstrap.Static.InitialCluster)), founding)
}

// bootstrap is how the member may start: as its claim says until it has run, and from then on only on its data.
func (m *member) bootstrap() *etcdv1alpha1.Bootstrap {
	var bootstrap etcdv1alpha1.Bootstrap
	if json.Unmarshal([]byte(m.mark(etcdv1alpha1.BootstrapAnnotation)), &bootstrap) != nil || bootstrap.Static == nil {
		return sealed()
	}
	return &bootstrap
}

func isFounder(m *member) bool {
	return m.bootstrap().InitialClusterState == etcdv1alpha1.InitialClusterStateNew
}

// newMember returns the empty claim and the peer of a member that has never run.
func (s *clusterState) newMember(self etcdv1alpha1.InitialClusterMember, bootstrap *etcdv1alpha1.Bootstrap) startMember {
	spec := s.wanted()
	spec.Bootstrap = bootstrap
	if spec.Settings != nil {
		spec.Settings.PeerTLS = self.TLS
	}

	claim := etcdv1alpha1.NewClaim(s.cluster.Namespace, s.cluster.Name, self, s.cluster.Spec.Storage)
	text, _ := json.Marshal(bootstrap) // Plain data always encodes.
	claim.Annotations[etcdv1alpha1.BootstrapAnnotation] = string(text)
	// The member may write data, and the cluster's object may go, before it is ever heard.
	claim.Annotations[etcdv1alpha1.VersionAnnotation] = spec.Version
	maps.Copy(claim.Annotations, s.clusterMarks())
	return startMember{claim: claim, peer: s.newPeer(self.Name, spec)}
}

// clusterMarks are the annotations that all of a cluster's claims share.
func (s *clusterState) clusterMarks() map[string]string {
	marks := map[string]string{}
	if s.id != "" {
		marks[etcdv1alpha1.ClusterIDAnnotation] = s.id
	}
	if s.inherited() {
		marks[etcdv1alpha1.InheritedAnnotation] = "true"
	}
	return marks
}

// resume gives a peer to each volume that lacks one, as it last ran.
func (s *clusterState) resume() *step {
	var starts []clusterAction
	for _, m := range s.kept() {
		if m.peer != nil || m.taken || s.speaker != nil && (!m.isListed() || m == s.surplus()) {
			continue
		}
		spec := s.wanted()
		spec.Bootstrap = m.bootstrap()
		if spec.Settings != nil {
			spec.Settings.PeerTLS = m.peerTLS() || !s.inherited()
		}
		if etcdv1alpha1.MinorsApart(m.version(), spec.Version) != 0 {
			spec.Version = m.version()
		}
		starts = append(starts, startMember{peer: s.newPeer(m.name, spec)})
	}
	if len(starts) == 0 {
		return nil
	}
	return do(reconcile.Progressing("Resuming", "Starting %d members on their volumes", len(starts)), starts...)
}

// regainAccess restarts, in turn, members that lock the manager out, as they do once their authority is swapped.
func (s *clusterState) regainAccess() *step {
	m := s.kept().where(func(m *member) bool { return m.lockedOut && revisionOf(new(s.recertified(m))) != m.revision() }).last()
	if m == nil || !s.allServe() {
		return nil
	}
	verdict := reconcile.Progressing("Updating", "Restarting %s, which refuses the present certificates", m.name)
	if voters := len(s.voterNames()); voters <= 2 {
		verdict = reconcile.Progressing("Outage", "%s; a cluster of %d cannot serve meanwhile", verdict.Message, voters)
	}
	return do(verdict, restartMember{m, s.recertified(m)})
}

// allServe takes the word of those that lock the manager out. With no member list,
// it wants that of anyone who might vote, which only a status can tell.
func (s *clusterState) allServe() bool {
	if s.speaker != nil {
		return s.voters().all(func(m *member) bool { return m.isHealthy() || m.lockedOut })
	}
	serving := s.members.where(func(m *member) bool { return m.lockedOut || m.reading != nil && m.reading.Learner }).names()
	expected := s.kept().names()
	for _, entry := range s.cluster.Status.Members {
		expected = append(expected, entry.Name)
	}
	return len(s.cluster.Status.Members) > 0 && sets.New(serving...).HasAll(expected...)
}

// awaitQuorum changes nothing that runs. It only gives the present spec to
// members that cannot run on an earlier one, or a bad change could not be taken back.
func (s *clusterState) awaitQuorum() *step {
	if s.speaker != nil {
		return nil
	}
	current := s.members.except((*member).isRetired)
	failing := func(m *member) bool { return m.failure(s.now) != "" }
	if m := current.where((*member).hasVolume).where(failing).where((*member).isOutdated).last(); m != nil {
		return do(reconcile.Progressing("Updating", "Restarting %s, which cannot run as it is", m.name), s.restart(m))
	}

	voters := len(s.voterNames())
	able := current.where(func(m *member) bool { return m.hasVolume() || m.reading != nil }).except(failing).
		except(func(m *member) bool { return len(m.forgotten) > 0 })
	if len(s.cluster.Status.Members) == 0 && able.all(func(m *member) bool { return m.unreadyFor(s.now) > startAllowance }) {
		// With no status, only time tells volumes that are lost from a cluster that was smaller.
		voters = max(voters, s.replicas())
	}
	troubles := current.troubles(s.now)
	switch {
	case s.id == "" && !current.any((*member).hasVolume) && !current.any(func(m *member) bool { return m.peer != nil }):
		return do(reconcile.Progressing("WaitingForCleanup", "An earlier cluster of this name has not gone yet: %s", troubles))
	case s.id == "" && s.versionFault() != nil:
		return do(reconcile.Stalled("UnsupportedVersion",
			"%v. No member has answered yet (%s); if the volumes hold nothing, delete the cluster and its claims, and apply it again", s.versionFault(), troubles))
	case s.id == "":
		return do(reconcile.Progressing("MembersNotAnswering", "No quorum of members answers yet: %s", troubles))
	case len(able) < quorumOf(voters):
		return do(reconcile.Stalled("QuorumLost",
			"Only %d of %d members can run, so cluster %s is left as it is (%s). Bring their volumes or nodes back, or take back the last change. "+
				"If the data is gone, delete this EtcdCluster and its claims, then restore a backup with an EtcdRestore, or apply it without the annotation %s to start empty",
			len(able), voters, s.id, cmp.Or(troubles, "no claim is left"), etcdv1alpha1.ClusterIDAnnotation))
	case voters <= 2:
		return do(reconcile.Progressing("Outage", "A cluster of %d cannot serve while a member is down or restarts: %s", voters, troubles))
	default:
		return do(reconcile.Progressing("NoQuorum", "No quorum of members answers: %s", troubles))
	}
}
