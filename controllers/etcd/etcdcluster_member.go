package etcd

import (
	"cmp"
	"slices"
	"strings"
	"time"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
	"github.com/quintet-operators/quintet/internal/etcdadmin"
)

// member is all that is known under one name, to Kubernetes and to etcd.
type member struct {
	workload
	name    string
	ordinal int
	peer    *etcdv1alpha1.EtcdPeer
	// taken says that a peer of this name is going, or is not this cluster's.
	taken bool

	endpoint etcdadmin.Endpoint
	// reading is nil if the member did not answer, and silence then says why.
	reading *etcdadmin.Reading
	silence error
	// lockedOut says that the member serves, but that the manager's certificates are no longer its own.
	lockedOut bool
	// draining says that a pod on its way out still answers.
	draining bool
	// forgotten are those that a member with lost or old data does not know of.
	forgotten members
	// listed is the member's entry in the quorum's member list.
	listed *etcdadmin.Member

	// peerRevision is that of the peer's spec.
	peerRevision string
	// outdated says that the peer or its pod is not as the cluster wants it.
	outdated bool
}

func (m *member) isListed() bool   { return m.listed != nil }
func (m *member) isVoter() bool    { return m.listed != nil && !m.listed.Learner }
func (m *member) isLearner() bool  { return m.listed != nil && m.listed.Learner }
func (m *member) isOutdated() bool { return m.outdated }
func (m *member) isRetired() bool  { return m.mark(etcdv1alpha1.RetiredAnnotation) != "" }

// isHealthy says that a voter serves consistent reads, or that a learner answers.
func (m *member) isHealthy() bool {
	return m.listed != nil && m.reading != nil && (m.listed.Learner || m.reading.View != nil)
}

// revision is that of the spec on which the member runs, or is about to.
func (m *member) revision() string {
	if m.runsFor(m.peer) {
		return cmp.Or(m.pod.Annotations[revisionAnnotation], m.peerRevision)
	}
	return m.peerRevision
}

// version is the release of the member's data, if that is known.
func (m *member) version() string {
	if m.reading != nil {
		return etcdv1alpha1.LowestVersion(m.reading.Version)
	}
	return m.mark(etcdv1alpha1.VersionAnnotation)
}

// peerTLS reports whether the member serves its peers over TLS, or did when it last ran.
func (m *member) peerTLS() bool {
	if m.peer != nil {
		return settingsOf(&m.peer.Spec).PeerTLS
	}
	return isHTTPS(m.mark(etcdv1alpha1.PeerURLAnnotation))
}

// trouble says why a member is not healthy.
func (m *member) trouble(now time.Time) string {
	absence := m.absence(now)
	if m.lockedOut {
		return m.name + ": it serves, but refuses the present certificates until it restarts"
	}
	if absence == "" && m.silence != nil {
		absence = m.silence.Error()
	}
	return m.name + ": " + cmp.Or(absence, "it is starting")
}

func isHTTPS(url string) bool { return strings.HasPrefix(url, "https://") }

// members is in order of ordinal.
type members []*member

func (ms members) where(test func(*member) bool) members {
	return slices.DeleteFunc(slices.Clone(ms), func(m *member) bool { return !test(m) })
}

func (ms members) except(test func(*member) bool) members {
	return slices.DeleteFunc(slices.Clone(ms), test)
}

func (ms members) without(one *member) members {
	return ms.except(func(m *member) bool { return m == one })
}

func (ms members) any(test func(*member) bool) bool { return slices.ContainsFunc(ms, test) }

func (ms members) all(test func(*member) bool) bool { return len(ms.except(test)) == 0 }

// last returns the member of the highest ordinal, or nil.
func (ms members) last() *member {
	if len(ms) == 0 {
		return nil
	}
	return ms[len(ms)-1]
}

func (ms members) names() []string {
	var names []string
	for _, m := range ms {
		names = append(names, m.name)
	}
	return names
}

func (ms members) troubles(now time.Time) string {
	troubles := make([]string, len(ms))
	for i, m := range ms {
		troubles[i] = m.trouble(now)
	}
	return strings.Join(troubles, "; ")
}
