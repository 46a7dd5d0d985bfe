package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Claims outlive their cluster, so their annotations say what the volumes hold.
const (
	// ClusterIDAnnotation is etcd's cluster ID, on the EtcdCluster and on each claim
	// whose member has run. While it is there, no cluster is founded.
	ClusterIDAnnotation = keyPrefix + "cluster-id"
	// PeerURLAnnotation is the URL under which the data knows its member. A claim
	// without it was made by another operator.
	PeerURLAnnotation = keyPrefix + "peer-url"
	// VersionAnnotation is the release that was last heard on the volume, and until then the one that the claim was made for.
	VersionAnnotation = keyPrefix + "version"
	// BootstrapAnnotation is the member's Bootstrap, as JSON, until it has run. A
	// claim without it holds data.
	BootstrapAnnotation = keyPrefix + "bootstrap"
	// InheritedAnnotation marks the claims of a cluster that another operator founded.
	InheritedAnnotation = keyPrefix + "inherited"
	// RootOwnedAnnotation marks a volume whose files only root can read.
	RootOwnedAnnotation = keyPrefix + "root-owned"
	// RetiredAnnotation marks a claim that is kept though its member has been removed.
	RetiredAnnotation = keyPrefix + "retired"
	// DiscardAnnotation marks a claim that is to be deleted once its member has been removed. No other is.
	DiscardAnnotation = keyPrefix + "discard"
	// FillingAnnotation marks a claim that is still being written. No member of its cluster starts meanwhile.
	FillingAnnotation = keyPrefix + "filling"
)

// NewClaim returns the claim of a member, marked as holding that member's data.
// It has no owner, so that it survives the cluster.
func NewClaim(namespace, cluster string, member InitialClusterMember, storage *EtcdPeerStorage) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   namespace,
			Name:        member.Name,
			Labels:      PeerLabels(cluster, member.Name),
			Annotations: map[string]string{PeerURLAnnotation: member.PeerURL()},
		},
		Spec: storage.ClaimSpec(),
	}
}

// ClaimSpec returns a copy of the claim template, with its defaults.
func (s *EtcdPeerStorage) ClaimSpec() corev1.PersistentVolumeClaimSpec {
	if s == nil || s.VolumeClaimTemplate == nil {
		return corev1.PersistentVolumeClaimSpec{}
	}
	defaulted := s.DeepCopy()
	defaulted.Default()
	return *defaulted.VolumeClaimTemplate
}

// Default fills in the claim template, which as a built-in type has no schema defaults.
func (s *EtcdPeerStorage) Default() {
	if s == nil || s.VolumeClaimTemplate == nil {
		return
	}
	if len(s.VolumeClaimTemplate.AccessModes) == 0 {
		s.VolumeClaimTemplate.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	}
	if s.VolumeClaimTemplate.VolumeMode == nil {
		s.VolumeClaimTemplate.VolumeMode = new(corev1.PersistentVolumeFilesystem)
	}
}
