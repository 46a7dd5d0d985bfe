package etcd_test

import (
	"context"
	"crypto/x509"
	"errors"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
	"github.com/quintet-operators/quintet/api/status"
	"github.com/quintet-operators/quintet/internal/pki"
	"github.com/quintet-operators/quintet/internal/testenv"
)

func clusterIn(namespace string) *etcdv1alpha1.EtcdCluster {
	return &etcdv1alpha1.EtcdCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "main"},
		Spec: etcdv1alpha1.EtcdClusterSpec{Version: "3.6.17", Replicas: new(int32(3)), Storage: &etcdv1alpha1.EtcdPeerStorage{
			VolumeClaimTemplate: &corev1.PersistentVolumeClaimSpec{
				StorageClassName: new("standard"),
				Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
			},
		}},
	}
}

func beside(object client.Object, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: name}
}

func mergeInto(ctx context.Context, object client.Object, patch string) error {
	return env.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(patch)))
}

func beControlledBy(owner client.Object) OmegaMatcher {
	return HaveField("ObjectMeta.OwnerReferences", ConsistOf(HaveField("UID", owner.GetUID())))
}

var _ = Describe("A cluster on simulated nodes", Label("cluster"), func() {
	var cluster *etcdv1alpha1.EtcdCluster
	BeforeEach(func(ctx context.Context) {
		cluster = clusterIn(env.Namespace(ctx))
		// Members that never answer are polled, which would slow the specs that follow.
		DeferCleanup(func(ctx context.Context) error { return client.IgnoreNotFound(env.Client.Delete(ctx, cluster)) })
	})

	all := func(list client.ObjectList) func() ([]runtime.Object, error) {
		return func() ([]runtime.Object, error) {
			if err := komega.List(list, client.InNamespace(cluster.Namespace), client.HasLabels{etcdv1alpha1.ClusterLabel})(); err != nil {
				return nil, err
			}
			return meta.ExtractListWithAlloc(list.DeepCopyObject())
		}
	}
	pods, peers, claims := all(&corev1.PodList{}), all(&etcdv1alpha1.EtcdPeerList{}), all(&corev1.PersistentVolumeClaimList{})
	haveReason := func(reason string) OmegaMatcher { return testenv.HaveCondition(status.Ready, "False", reason) }
	say := func(text string) OmegaMatcher {
		return HaveField("Status.Conditions", ContainElement(HaveField("Message", ContainSubstring(text))))
	}
	start := func(ctx context.Context) {
		GinkgoHelper()
		Expect(env.Client.Create(ctx, cluster)).To(Succeed())
		Eventually(pods).Should(And(HaveLen(3), HaveEach(HaveField("Status.PodIP", Not(BeEmpty())))))
	}
	secret := func(name string) *corev1.Secret { return &corev1.Secret{ObjectMeta: beside(cluster, name)} }

	It("gets restricted members and what surrounds them, and says that they do not answer", func(ctx context.Context) {
		Expect(mergeInto(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: cluster.Namespace}},
			`{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":"restricted"}}}`)).To(Succeed())
		start(ctx)
		Eventually(komega.Object(cluster)).Should(And(haveReason("MembersNotAnswering"), say("main-2: nothing listens on its client port"),
			testenv.HaveCondition(etcdv1alpha1.ConditionAvailable, "False", "NoQuorum"), HaveField("Status.Replicas", int32(3))))
		Eventually(peers).Should(HaveEach(And(beControlledBy(cluster), haveReason("NotAnswering"))))
		Expect(claims()).To(And(HaveLen(3), HaveEach(HaveField("ObjectMeta.OwnerReferences", BeEmpty()))))

		named := beside(cluster, "main")
		Expect(komega.Object(&corev1.Service{ObjectMeta: named})()).To(And(beControlledBy(cluster), HaveField("Spec.ClusterIP", "None"),
			HaveField("Spec.PublishNotReadyAddresses", true), HaveField("Spec.Selector", etcdv1alpha1.ClusterLabels("main"))))
		Expect(komega.Object(&policyv1.PodDisruptionBudget{ObjectMeta: named})()).To(HaveField("Spec.MinAvailable.IntVal", int32(2)))
		Eventually(komega.Object(secret(cluster.Status.Binding.Name))).Should(HaveField("Data", And(Not(HaveKey(corev1.TLSCertKey)),
			HaveKeyWithValue("endpoints", BeEquivalentTo(strings.ReplaceAll("http://main-0.*,http://main-1.*,http://main-2.*", "*", "main."+cluster.Namespace+".svc:2379"))))))
	})

	It("admits its namespace, the manager and the namespaces that it selects", func(ctx context.Context) {
		start(ctx)
		policy := &networkingv1.NetworkPolicy{ObjectMeta: beside(cluster, "main")}
		clients := func() ([]networkingv1.NetworkPolicyPeer, error) {
			if err := komega.Get(policy)(); err != nil {
				return nil, err
			}
			return policy.Spec.Ingress[1].From, nil
		}
		Expect(clients()).To(HaveExactElements(HaveField("NamespaceSelector", BeNil()), HaveField("PodSelector.MatchLabels", ConsistOf("quintet"))))
		Expect(policy.Spec.Ingress[0]).To(And(HaveField("Ports", ConsistOf(HaveField("Port.IntVal", int32(2380)))),
			HaveField("From", ConsistOf(HaveField("PodSelector.MatchLabels", etcdv1alpha1.ClusterLabels("main"))))))

		Expect(mergeInto(ctx, cluster, `{"spec":{"access":{"namespaceSelector":{"matchLabels":{"team":"a"}}}}}`)).To(Succeed())
		Eventually(clients).Should(ContainElement(HaveField("NamespaceSelector", cluster.Spec.Access.NamespaceSelector)))
		Expect(mergeInto(ctx, cluster, `{"spec":{"access":{"namespaceSelector":null,"unrestricted":true}}}`)).To(Succeed())
		Eventually(komega.Get(policy)).Should(Satisfy(apierrors.IsNotFound))
	})

	It("hands clients a certificate that members trust and peers do not, until TLS is turned off", func(ctx context.Context) {
		cluster.Spec.TLS = &etcdv1alpha1.ClientTLS{}
		start(ctx)
		binding, server, peer := secret("main-client"), secret("main-server-tls"), secret("main-peer-tls")
		for _, each := range []*corev1.Secret{binding, server, peer} {
			Eventually(komega.Get(each)).Should(Succeed())
		}
		pair, err := pki.Parse(binding.Data[corev1.TLSCertKey], binding.Data[corev1.TLSPrivateKeyKey])
		Expect(err).NotTo(HaveOccurred())
		verify := func(by *corev1.Secret) error {
			roots := x509.NewCertPool()
			roots.AppendCertsFromPEM(by.Data["ca.crt"])
			_, err := pair.Certificate.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
			return err
		}
		Expect(verify(server)).To(Succeed())
		Expect(verify(peer)).NotTo(Succeed())

		Expect(mergeInto(ctx, cluster, `{"spec":{"tls":null}}`)).To(Succeed())
		Eventually(komega.Object(secret("main-client"))).Should(HaveField("Data", And(Not(HaveKey(corev1.TLSCertKey)), Not(HaveKey(corev1.TLSPrivateKeyKey)))))
	})

	It("waits for the user's Secrets, and publishes each renewal of them", func(ctx context.Context) {
		cluster.Spec.TLS = &etcdv1alpha1.ClientTLS{ServerSecretName: "own", ClientSecretName: "own"}
		Expect(env.Client.Create(ctx, cluster)).To(Succeed())
		Eventually(komega.Object(cluster)).Should(testenv.BeStalled("InvalidCertificate"))
		Expect(peers()).To(BeEmpty())

		ca, err := pki.NewCA("own", time.Now(), time.Hour)
		Expect(err).NotTo(HaveOccurred())
		own := secret("own")
		for range 2 {
			pair, err := ca.Issue(pki.Leaf{Hosts: []string{"main." + cluster.Namespace + ".svc"}, Server: true, Client: true, Lifetime: time.Hour}, time.Now())
			Expect(err).NotTo(HaveOccurred())
			certificate, key, err := pair.PEM()
			Expect(err).NotTo(HaveOccurred())
			Expect(controllerutil.CreateOrUpdate(ctx, env.Client, own, func() error {
				own.Data = map[string][]byte{"ca.crt": ca.CertificatePEM(), corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key}
				return nil
			})).Error().NotTo(HaveOccurred())
			Eventually(komega.Object(secret("main-client"))).Should(HaveField("Data", And(HaveKeyWithValue(corev1.TLSCertKey, certificate), HaveKeyWithValue(corev1.TLSPrivateKeyKey, key))))
		}
		Eventually(pods).Should(And(HaveLen(3), HaveEach(HaveField("Spec.Volumes", ContainElement(HaveField("Secret", And(Not(BeNil()), HaveField("SecretName", "own"))))))))
		Eventually(komega.Object(cluster)).Should(And(haveReason("MembersNotAnswering"), Not(testenv.BeStalled(""))))
	})

	It("replaces a pod that is deleted or evicted, and grows its claims", func(ctx context.Context) {
		start(ctx)
		deleted, evicted := &corev1.Pod{ObjectMeta: beside(cluster, "main-0")}, &corev1.Pod{ObjectMeta: beside(cluster, "main-1")}
		Expect(errors.Join(komega.Get(deleted)(), env.Client.Delete(ctx, deleted))).To(Succeed())
		Eventually(komega.UpdateStatus(evicted, func() { evicted.Status.Phase = corev1.PodFailed })).Should(Succeed())
		Eventually(pods).Should(And(HaveLen(3), Not(ContainElement(HaveField("UID", BeElementOf(deleted.UID, evicted.UID))))))

		Expect(mergeInto(ctx, cluster, `{"spec":{"storage":{"volumeClaimTemplate":{"resources":{"requests":{"storage":"2Gi"}}}}}}`)).To(Succeed())
		Eventually(claims).Should(HaveEach(HaveField("Spec.Resources.Requests", HaveKeyWithValue(corev1.ResourceStorage, BeComparableTo(resource.MustParse("2Gi"))))))
	})

	It("waits for its pods when deleted in the foreground, and keeps its claims", func(ctx context.Context) {
		start(ctx)
		pod := &corev1.Pod{ObjectMeta: beside(cluster, "main-0")}
		Expect(mergeInto(ctx, pod, `{"metadata":{"finalizers":["example.com/slow"]}}`)).To(Succeed())
		Expect(env.Client.Delete(ctx, cluster, client.PropagationPolicy(metav1.DeletePropagationForeground))).To(Succeed())
		Eventually(pods).Should(ConsistOf(HaveField("DeletionTimestamp", Not(BeNil()))))
		Expect(komega.Get(cluster)()).To(Succeed())
		Expect(mergeInto(ctx, pod, `{"metadata":{"finalizers":null}}`)).To(Succeed())
		Eventually(komega.Get(cluster)).Should(Satisfy(apierrors.IsNotFound))
		Expect(claims()).To(And(HaveLen(3), HaveEach(HaveField("DeletionTimestamp", BeNil()))))
	})

	It("adopts what a restore brings back with no status and no owners", func(ctx context.Context) {
		start(ctx)
		authority := secret("main-peer-ca")
		Expect(komega.Get(authority)()).To(Succeed())
		source, spec := cluster.Namespace, cluster.Spec
		Expect(env.Client.Delete(ctx, cluster, client.PropagationPolicy(metav1.DeletePropagationOrphan))).To(Succeed())
		Eventually(komega.Get(cluster)).Should(Satisfy(apierrors.IsNotFound))
		pod := &corev1.Pod{ObjectMeta: beside(cluster, "main-0")}
		Expect(mergeInto(ctx, pod, `{"metadata":{"ownerReferences":null}}`)).To(Succeed())
		podUID, keys := pod.UID, authority.DeepCopy().Data

		cluster = &etcdv1alpha1.EtcdCluster{Spec: spec, ObjectMeta: metav1.ObjectMeta{
			Namespace: source, Name: "main", Annotations: map[string]string{etcdv1alpha1.ClusterIDAnnotation: "c1"},
		}}
		Expect(env.Client.Create(ctx, cluster)).To(Succeed())
		for _, list := range []client.ObjectList{&etcdv1alpha1.EtcdPeerList{}, &corev1.ServiceList{}, &corev1.SecretList{}, &policyv1.PodDisruptionBudgetList{}, &networkingv1.NetworkPolicyList{}} {
			Eventually(all(list)).Should(HaveEach(beControlledBy(cluster)))
		}
		Eventually(komega.Object(pod)).Should(And(HaveField("UID", podUID), HaveField("ObjectMeta.OwnerReferences", HaveLen(1))))
		Eventually(komega.Object(cluster)).Should(And(haveReason("NoQuorum"), HaveField("Status.ClusterID", "c1")))
		Expect(komega.Object(authority)()).To(HaveField("Data", keys))
	})

	It("stays on the version of its volumes when applied again two minors ahead", func(ctx context.Context) {
		cluster.Spec.Version = "3.5.37"
		start(ctx)
		Expect(env.Client.Delete(ctx, cluster, client.PropagationPolicy(metav1.DeletePropagationForeground))).To(Succeed())
		Eventually(komega.Get(cluster)).Should(Satisfy(apierrors.IsNotFound))

		cluster = clusterIn(cluster.Namespace)
		cluster.Spec.Version = "3.7.5"
		start(ctx)
		Expect(peers()).To(HaveEach(HaveField("Spec.Version", "3.5.37")))
		Eventually(komega.Object(cluster)).Should(And(testenv.BeStalled("UnsupportedVersion"), say("go to 3.6 first")))
	})

	It("founds nothing when a restore brings it back before its claims", func(ctx context.Context) {
		cluster.Annotations = map[string]string{etcdv1alpha1.ClusterIDAnnotation: "c1"}
		Expect(env.Client.Create(ctx, cluster)).To(Succeed())
		Eventually(komega.Object(cluster)).Should(testenv.BeStalled("QuorumLost"))
		Expect(claims()).To(BeEmpty())
		for _, member := range etcdv1alpha1.Founders("main", 3) {
			Expect(env.Client.Create(ctx, etcdv1alpha1.NewClaim(cluster.Namespace, "main", member, cluster.Spec.Storage))).To(Succeed())
		}
		Eventually(peers).Should(And(HaveLen(3), HaveEach(HaveField("Spec.Bootstrap.InitialClusterState", etcdv1alpha1.InitialClusterStateExisting))))
	})

	DescribeTable("takes nothing that merely has its name", func(ctx context.Context, other func() client.Object, reason string) {
		Expect(env.Client.Create(ctx, other())).To(Succeed())
		Expect(env.Client.Create(ctx, cluster)).To(Succeed())
		Eventually(komega.Object(cluster)).Should(haveReason(reason))
		Expect(peers()).To(BeEmpty())
	},
		Entry("a Service", func() client.Object {
			return &corev1.Service{ObjectMeta: beside(cluster, "main"), Spec: corev1.ServiceSpec{ClusterIP: "None"}}
		}, "NameTaken"),
		Entry("a claim", func() client.Object {
			return &corev1.PersistentVolumeClaim{ObjectMeta: beside(cluster, "main-1"), Spec: cluster.Spec.Storage.ClaimSpec()}
		}, "ClaimInTheWay"),
	)

	It("runs a peer that has no cluster on a claim of its own", func(ctx context.Context) {
		named := beside(cluster, "solo")
		peer := &etcdv1alpha1.EtcdPeer{ObjectMeta: named, Spec: etcdv1alpha1.EtcdPeerSpec{ClusterName: "bees", Version: "3.6.17", Storage: cluster.Spec.Storage}}
		Expect(env.Client.Create(ctx, peer)).To(Succeed())
		Eventually(komega.Object(&corev1.Pod{ObjectMeta: named})).Should(And(beControlledBy(peer), HaveField("Spec.SecurityContext.RunAsNonRoot", HaveValue(BeTrue())),
			HaveField("Annotations", HaveKeyWithValue("etcd.improbable.io/initial-cluster", "solo=http://solo.bees:2380"))))
		Expect(env.Client.Delete(ctx, peer)).To(Succeed())
		Eventually(pods).Should(BeEmpty())
		Expect(claims()).To(ConsistOf(HaveField("DeletionTimestamp", BeNil())))
	})
})
