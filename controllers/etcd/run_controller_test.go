package etcd_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
	"github.com/quintet-operators/quintet/internal/etcdagent/task"
	"github.com/quintet-operators/quintet/internal/testenv"
)

var _ = Describe("Backups, schedules and restores", Label("backup"), func() {
	var namespace string
	BeforeEach(func(ctx context.Context) { namespace = env.Namespace(ctx) })
	claimsIn := func(namespace string) func() (client.ObjectList, error) {
		return komega.ObjectList(&corev1.PersistentVolumeClaimList{}, client.InNamespace(namespace))
	}
	beNone := func() OmegaMatcher { return HaveField("Items", BeEmpty()) }

	It("backs up with a pod that neither the Service nor the budget selects, and not again after an export", func(ctx context.Context) {
		backup := backupIn(namespace)
		backup.Spec.Source = etcdv1alpha1.BackupSource{ClusterName: "main"}
		Expect(env.Client.Create(ctx, backup)).To(Succeed())
		Eventually(komega.Object(backup)).Should(testenv.HaveCondition("Ready", "False", "ClusterNotFound"))
		cluster := &etcdv1alpha1.EtcdCluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "main"}, Spec: restoreIn(namespace).Spec.ClusterTemplate.Spec}
		cluster.Spec.TLS = &etcdv1alpha1.ClientTLS{}
		Expect(env.Client.Create(ctx, cluster)).To(Succeed())
		DeferCleanup(func(ctx context.Context) error { return env.Client.Delete(ctx, cluster) })

		pod := agentPod(ctx, namespace, "save")
		Expect(labels.SelectorFromSet(etcdv1alpha1.ClusterLabels("main")).Matches(labels.Set(pod.Labels))).To(BeFalse())
		Expect(pod.Spec.Volumes).To(ContainElement(HaveField("Secret", And(Not(BeNil()), HaveField("SecretName", "main-client")))))
		objectURL := "pvc://snapshots/" + string(backup.UID) + ".db"
		Expect(agentTask(pod.Spec.Containers[0])).To(And(HaveField("ClusterURL", "https://main."+namespace+".svc:2379"), HaveField("ObjectURL", objectURL)))
		Eventually(komega.Object(backup)).Should(HaveField("Status.Phase", etcdv1alpha1.RunBackingUp))

		endAgent(pod, task.Result{Snapshot: verifiedSnapshot})
		Eventually(komega.Object(backup)).Should(testenv.BeReady())
		Expect(backup.Status.Run).To(And(HaveField("Phase", etcdv1alpha1.RunCompleted), HaveField("Snapshot", verifiedSnapshot), HaveField("ObjectURL", objectURL)))
		Eventually(jobsIn(namespace)).Should(beNone())

		exported := asExported(backup, env.Namespace(ctx))
		Expect(env.Client.Create(ctx, exported)).To(Succeed())
		Eventually(komega.Object(exported)).Should(testenv.BeReady())
		Expect(exported.Status.Run).To(Equal(backup.Status.Run))
		Expect(jobsIn(exported.Namespace)()).To(beNone())
	})

	It("gives up a backup whose cluster does not come in time", func(ctx context.Context) {
		backup := backupIn(namespace)
		backup.Spec.Source, backup.Spec.Job.ActiveDeadlineSeconds = etcdv1alpha1.BackupSource{ClusterName: "main"}, new(int64(1))
		Expect(env.Client.Create(ctx, backup)).To(Succeed())
		Eventually(komega.Object(backup)).Should(testenv.BeStalled("DeadlineExceeded"))
	})

	It("tells why an attempt at a backup failed while it tries again", func(ctx context.Context) {
		backup := backupIn(namespace)
		Expect(env.Client.Create(ctx, backup)).To(Succeed())
		endAgent(agentPod(ctx, namespace, "save"), task.Result{Message: "connection refused"})
		Eventually(komega.Object(backup)).Should(HaveField("Status.Conditions", ContainElement(HaveField("Message", HaveSuffix("connection refused")))))
		Expect(backup.Status.Phase).To(Equal(etcdv1alpha1.RunBackingUp))
	})

	It("makes up for a missed run, and prunes the snapshot of the backup that expires", func(ctx context.Context) {
		schedule := scheduleIn(namespace)
		schedule.Finalizers = []string{"finalizers.etcd.improbable.io/backup-schedule-cancel"}
		schedule.Spec.Retention = &etcdv1alpha1.BackupRetention{Count: new(int32(1))}
		old := backupIn(namespace)
		old.Labels = schedule.BackupLabels()
		old.Annotations = map[string]string{etcdv1alpha1.ScheduledAtAnnotation: time.Now().AddDate(-3, 0, 0).Format(time.RFC3339)}
		Expect(env.Client.Create(ctx, old)).To(Succeed())
		Expect(env.Client.Create(ctx, schedule)).To(Succeed())

		By("adopting a backup, and waiting for it to end")
		Eventually(komega.Object(old)).Should(HaveField("OwnerReferences", HaveLen(1)))
		Eventually(komega.Object(schedule)).Should(And(HaveField("Status.ActiveBackup", old.Name), HaveField("Finalizers", BeEmpty())))
		endAgent(agentPod(ctx, namespace, "save"), task.Result{Snapshot: verifiedSnapshot})
		Eventually(komega.Object(schedule)).Should(And(HaveField("Status.LastSuccessfulBackup", old.Name), HaveField("Status.ActiveBackup", HavePrefix("yearly-"))))
		endAgent(agentPod(ctx, namespace, "save"), task.Result{Snapshot: verifiedSnapshot})

		pruning := agentPod(ctx, namespace, "prune")
		Expect(komega.Get(old)()).To(Succeed())
		Expect(agentTask(pruning.Spec.Containers[0])).To(And(HaveField("ObjectURL", old.Status.ObjectURL), HaveField("RunID", old.Status.RunID)))
		endAgent(pruning, task.Result{})
		Eventually(komega.Get(old)).Should(Satisfy(apierrors.IsNotFound))
		Eventually(jobsIn(namespace)).Should(beNone())
		Expect(komega.ObjectList(&etcdv1alpha1.EtcdBackupList{}, client.InNamespace(namespace))()).To(HaveField("Items", HaveLen(1)))
		Eventually(komega.Object(schedule)).Should(And(testenv.BeReady(), HaveField("Status.NextScheduleTime.Time", BeTemporally("~", time.Now().Add(8000*time.Hour), time.Hour))))
	})

	It("creates nothing of a damaged snapshot", func(ctx context.Context) {
		restore := restoreIn(namespace)
		Expect(env.Client.Create(ctx, restore)).To(Succeed())
		endAgent(agentPod(ctx, namespace, "verify"), task.Result{Reason: task.ReasonSnapshotDamaged, Message: "does not match"})
		Eventually(komega.Object(restore)).Should(And(testenv.BeStalled("SnapshotDamaged"), HaveField("Status.Phase", etcdv1alpha1.RunFailed)))
		Expect(claimsIn(namespace)()).To(beNone())
		Expect(komega.ObjectList(&etcdv1alpha1.EtcdClusterList{}, client.InNamespace(namespace))()).To(beNone())
	})

	It("never restores over a claim, even one without labels", func(ctx context.Context) {
		restore := restoreIn(namespace)
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "main-2"}, Spec: restore.Spec.ClusterTemplate.Spec.Storage.ClaimSpec()}
		Expect(env.Client.Create(ctx, claim)).To(Succeed())
		Expect(env.Client.Create(ctx, restore)).To(Succeed())
		Eventually(komega.Object(restore)).Should(testenv.BeStalled("VolumeExists"))
		Expect(claimsIn(namespace)()).To(HaveField("Items", HaveLen(1)))
	})

	It("verifies, fills every volume and then creates the cluster, and not again after an export", func(ctx context.Context) {
		restore := restoreIn(namespace)
		Expect(env.Client.Create(ctx, restore)).To(Succeed())
		verifying := agentPod(ctx, namespace, "verify")
		Expect(claimsIn(namespace)()).To(beNone())
		endAgent(verifying, task.Result{Snapshot: verifiedSnapshot})

		cluster := &etcdv1alpha1.EtcdCluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "main"}}
		for _, step := range []string{"fill0", "fill1", "fill2"} {
			filling := agentPod(ctx, namespace, step)
			Expect(agentTask(filling.Spec.InitContainers[0]).SHA256).To(Equal(verifiedSnapshot.SHA256))
			Expect(komega.Get(cluster)()).To(Satisfy(apierrors.IsNotFound))
			endAgent(filling, task.Result{})
		}
		Eventually(komega.Object(restore)).Should(And(testenv.BeReady(), HaveField("Status.Phase", etcdv1alpha1.RunCompleted)))
		Expect(komega.Object(cluster)()).To(And(HaveField("Labels", HaveKeyWithValue(etcdv1alpha1.RestoredFromLabel, "again")), HaveField("OwnerReferences", BeEmpty())))
		DeferCleanup(func(ctx context.Context) error { return env.Client.Delete(ctx, cluster) })
		Expect(claimsIn(namespace)()).To(HaveField("Items", And(HaveLen(3), HaveEach(HaveField("Annotations",
			And(Not(HaveKey(etcdv1alpha1.FillingAnnotation)), HaveKeyWithValue(etcdv1alpha1.VersionAnnotation, cluster.Spec.Version)))))))
		Eventually(jobsIn(namespace)).Should(beNone())

		exported := asExported(restore, env.Namespace(ctx))
		Expect(env.Client.Create(ctx, exported)).To(Succeed())
		Eventually(komega.Object(exported)).Should(testenv.BeReady())
		Expect(jobsIn(exported.Namespace)()).To(beNone())
	})
})
