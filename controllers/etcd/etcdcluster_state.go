package etcd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
	"github.com/quintet-operators/quintet/internal/etcdadmin"
)

func quorumOf(voters int) int { return voters/2 + 1 }

// clusterState is all that a plan depends on.
type clusterState struct {
	cluster *etcdv1alpha1.EtcdCluster
	now     time.Time
	// replaceAfter is how long a member may be out of reach before it is given up.
	replaceAfter time.Duration
	members      members
	certificates certificates

	// The rest of the input is worked out by resolve.

	// id is etcd's cluster ID, once any member has run.
	id string
	// strangers have another cluster's data.
	strangers []string
	// speaker is a member with a quorum behind it, the leader if possible; nil without a quorum.
	speaker *member
	// foreign are the peer URLs in the member list that are none of this cluster's names.
	foreign []string

	// What Act learned.

	// refusal is why etcd put off the step.
	refusal error
	// growthRefusal is why a claim may not grow.
	growthRefusal error
	// stepped says that the step was taken.
	stepped bool
	// defragmented is the member whose defragmentation was started.
	defragmented *member
}

// named returns the member of an ordinal, which it adds if nothing is known of it.
func (s *clusterState) named(ordinal int) *member {
	i, found := slices.BinarySearchFunc(s.members, ordinal, func(m *member, ordinal int) int { return cmp.Compare(m.ordinal, ordinal) })
	if !found {
		s.members = slices.Insert(s.members, i, &member{name: etcdv1alpha1.PeerName(s.cluster.Name, ordinal), ordinal: ordinal})
	}
	return s.members[i]
}

// assign gives a member the peer of its name, if there is one and it is the cluster's to use.
func (s *clusterState) assign(m *member, peer *etcdv1alpha1.EtcdPeer) {
	ours := peer != nil && belongsToCluster(peer) && (isOrphan(peer) || metav1.IsControlledBy(peer, s.cluster))
	if ours && (peer.DeletionTimestamp == nil || controllerutil.ContainsFinalizer(peer, inheritedFinalizer)) {
		m.peer = peer
	} else {
		m.taken = peer != nil
	}
}

// ordinalAt returns the ordinal of the member that a peer URL names.
func (s *clusterState) ordinalAt(peerURL string) (int, bool) {
	_, address, _ := strings.Cut(peerURL, "://")
	name, _, _ := strings.Cut(address, ".")
	ordinal, numbered := etcdv1alpha1.PeerOrdinal(s.cluster.Name, name)
	return ordinal, numbered && etcdv1alpha1.MemberOf(s.cluster.Name, name, isHTTPS(peerURL)).PeerURL() == peerURL
}

// resolve completes the state from what was observed.
func (s *clusterState) resolve() {
	s.identify()
	s.distrustForgetful()
	s.matchMemberList()
	s.compareRevisions()
}

// matchMemberList finds a member with a quorum behind it, and matches its list to the names.
func (s *clusterState) matchMemberList() {
	for _, m := range s.members {
		if m.reading != nil && m.reading.View != nil && (s.speaker == nil || m.reading.MemberID == m.reading.LeaderID) {
			s.speaker = m
		}
	}
	if s.speaker == nil {
		return
	}
	for _, entry := range s.view().Members {
		if ordinal, ours := s.ordinalAt(entry.PeerURL); ours && s.named(ordinal).listed == nil {
			s.named(ordinal).listed = &entry
		} else {
			s.foreign = append(s.foreign, entry.PeerURL)
		}
	}
	for _, m := range s.members.without(s.speaker) {
		if m.reading != nil && (m.listed == nil || m.listed.ID != m.reading.MemberID) {
			m.reading, m.silence = nil, fmt.Errorf("it answers as member %x, which has left", m.reading.MemberID)
		}
	}
}

// identify finds the cluster ID: the recorded one, else that of the volumes, else that of the first member to serve.
func (s *clusterState) identify() {
	kept := s.kept()
	s.id = s.cluster.Annotations[etcdv1alpha1.ClusterIDAnnotation]
	for _, m := range kept {
		s.id = cmp.Or(s.id, m.mark(etcdv1alpha1.ClusterIDAnnotation))
	}
	for _, m := range s.members {
		if m.reading != nil && m.reading.View != nil && !s.answersToItsName(m) {
			m.reading, m.silence = nil, fmt.Errorf("another etcd answers at its address")
		}
		if m.reading != nil && m.reading.View != nil {
			s.id = cmp.Or(s.id, etcdv1alpha1.FormatID(m.reading.ClusterID))
		}
	}
	for _, m := range s.members {
		var id string
		if m.reading != nil {
			id = etcdv1alpha1.FormatID(m.reading.ClusterID)
		} else if slices.Contains(kept, m) {
			id = m.mark(etcdv1alpha1.ClusterIDAnnotation)
		}
		if s.id != "" && id != "" && id != s.id {
			s.strangers = append(s.strangers, m.name+" has "+id)
			m.reading, m.silence = nil, fmt.Errorf("it belongs to cluster %s", id)
		}
	}
}

func (s *clusterState) answersToItsName(m *member) bool {
	return slices.ContainsFunc(m.reading.View.Members, func(entry etcdadmin.Member) bool {
		return entry.ID == m.reading.MemberID && s.isEntryOf(entry, m)
	})
}

func (s *clusterState) isEntryOf(entry etcdadmin.Member, m *member) bool {
	ordinal, ours := s.ordinalAt(entry.PeerURL)
	return ours && ordinal == m.ordinal
}

// distrustForgetful silences a member that is a cluster of its own under this one's ID. An old
// copy of its volume makes it that, and so does an empty one under a pod that founded the cluster.
// Members leave one at a time, so those that have left neither outnumber the rest nor are ahead of it.
func (s *clusterState) distrustForgetful() {
	for _, m := range s.members {
		if m.reading == nil || m.reading.View == nil {
			continue
		}
		list := m.reading.View.Members
		unlisted := s.kept().except(func(other *member) bool {
			return slices.ContainsFunc(list, func(entry etcdadmin.Member) bool { return s.isEntryOf(entry, other) })
		})
		known := unlisted.where(s.hasOurData)
		ahead := unlisted.any(func(other *member) bool { return other.reading != nil && other.reading.Revision > m.reading.Revision })
		if ahead || len(known) > len(list) {
			m.forgotten = unlisted
			m.reading, m.silence = nil, fmt.Errorf("it does not know of %s, so its data is lost or old; if they have left for good, delete their claims",
				strings.Join(unlisted.names(), ", "))
		}
	}
}

// view needs a speaker.
func (s *clusterState) view() *etcdadmin.View { return s.speaker.reading.View }

func (s *clusterState) listed() members  { return s.members.where((*member).isListed) }
func (s *clusterState) voters() members  { return s.members.where((*member).isVoter) }
func (s *clusterState) serving() members { return s.voters().where((*member).isHealthy) }
func (s *clusterState) replicas() int    { return int(ptr.Deref(s.cluster.Spec.Replicas, 1)) }

// kept are the members that have a volume, and were not given up.
func (s *clusterState) kept() members {
	return s.members.where((*member).hasVolume).except((*member).isRetired)
}

func (s *clusterState) hasOurData(m *member) bool {
	return m.mark(etcdv1alpha1.ClusterIDAnnotation) == s.id
}

func (s *clusterState) isLeader(m *member) bool {
	return m.listed != nil && m.listed.ID == s.speaker.reading.LeaderID
}

func (s *clusterState) alarms(alarmType string) []etcdadmin.Alarm {
	return slices.DeleteFunc(slices.Clone(s.view().Alarms), func(alarm etcdadmin.Alarm) bool { return alarm.Type != alarmType })
}

// withID returns the listed member of an ID, or nil.
func (s *clusterState) withID(id uint64) *member {
	return s.listed().where(func(m *member) bool { return m.listed.ID == id }).last()
}

// reported returns a member's entry in the last status.
func (s *clusterState) reported(m *member) etcdv1alpha1.EtcdMember {
	for _, entry := range s.cluster.Status.Members {
		if entry.Name == m.name && (m.listed == nil || entry.ID == etcdv1alpha1.FormatID(m.listed.ID)) {
			return entry
		}
	}
	return etcdv1alpha1.EtcdMember{}
}

// wasHeard reports whether a member has ever answered this very object. A restore or a new apply forgets that, with the status.
func (s *clusterState) wasHeard(m *member) bool {
	return m.reading != nil || s.reported(m).Size != nil
}

// availableFor is how long a quorum has served without a break.
func (s *clusterState) availableFor() time.Duration {
	available := s.cluster.Status.Condition(etcdv1alpha1.ConditionAvailable)
	if available == nil || available.Status != metav1.ConditionTrue {
		return 0
	}
	return s.now.Sub(available.LastTransitionTime.Time)
}

// voterNames are those of the member list, else of the last status, else of the volumes.
func (s *clusterState) voterNames() []string {
	names := s.voters().names()
	if len(names) > 0 {
		return names
	}
	for _, entry := range s.cluster.Status.Members {
		if entry.Role != etcdv1alpha1.RoleLearner {
			names = append(names, entry.Name)
		}
	}
	if len(names) > 0 {
		return names
	}
	return s.members.except((*member).isRetired).names()
}
