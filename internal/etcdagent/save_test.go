package etcdagent

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"testing/iotest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
	"github.com/quintet-operators/quintet/internal/etcdagent/task"
)

var _ = Describe("Saving a snapshot of a real etcd", Ordered, func() {
	var (
		clusterURL string
		etcd       *clientv3.Client
		store      *fakeStore
		saving     task.Task
	)
	onS3 := func() string {
		return "s3://bucket/dir/snapshot.db?disableSSL=true&s3ForcePathStyle=true&endpoint=" + store.host()
	}
	BeforeAll(func(ctx context.Context) { clusterURL, etcd = startEtcd(ctx) })
	BeforeEach(func() {
		store = startStore()
		saving = task.Task{Command: task.Save, RunID: "run", ClusterURL: clusterURL, ObjectURL: onS3(), VolumeDir: GinkgoT().TempDir()}
	})

	DescribeTable("stores it once, verifies it and prunes only its own", func(ctx context.Context, objectURL func() string) {
		saving.ObjectURL = objectURL()
		written, err := etcd.Put(ctx, "key", "newer")
		Expect(err).NotTo(HaveOccurred())
		saved := Run(ctx, saving)
		Expect(saved.Message).To(BeEmpty())
		Expect(saved.Snapshot).To(And(
			HaveField("ClusterID", strconv.FormatUint(written.Header.ClusterId, 16)), HaveField("Revision", written.Header.Revision),
			HaveField("EtcdVersion", HavePrefix("3.")), HaveField("SHA256", HaveLen(64)), HaveField("Size", BeNumerically(">", 4096)),
		))

		By("finding its own work on a retry")
		Expect(etcd.Put(ctx, "key", "newest")).Error().NotTo(HaveOccurred())
		Expect(Run(ctx, saving)).To(Equal(saved))

		By("refusing another run, which cannot prune it either")
		other, verifying := saving, saving
		other.RunID, verifying.Command = "other", task.Verify
		Expect(Run(ctx, other).Reason).To(Equal(task.ReasonObjectExists))
		other.Command = task.Prune
		Expect(Run(ctx, other)).To(BeZero())
		Expect(Run(ctx, verifying)).To(Equal(saved))

		By("pruning it, twice")
		saving.Command = task.Prune
		Expect(Run(ctx, saving)).To(BeZero())
		Expect(Run(ctx, saving)).To(BeZero())
		Expect(Run(ctx, verifying).Reason).To(Equal(task.ReasonSnapshotNotFound))
	},
		Entry("on a volume", func() string { return "pvc://claim/dir/snapshot.db" }),
		Entry("on S3, with the old parameters", onS3),
		Entry("on Google Cloud Storage", func() string {
			// The SDK then asks this server alone, and looks for no credentials.
			GinkgoT().Setenv("STORAGE_EMULATOR_HOST", startGoogleStore())
			return "gs://bucket/snapshot.db"
		}),
		Entry("on Azure", func() string {
			return "azblob://container/snapshot.db?protocol=http&localemu=true&domain=" + store.host()
		}),
	)

	It("reports the hash of the stored bytes, and signs with the given key", func(ctx context.Context) {
		saved := Run(ctx, saving)
		Expect(saved.Snapshot.SHA256).To(Equal(digestOf(store.objects["/bucket/dir/snapshot.db"].content)))
		Expect(store.headers.Get("Authorization")).To(ContainSubstring(accessKey))
	})

	It("does not overwrite an object that appears after it looked", func(ctx context.Context) {
		store.objects["/bucket/dir/snapshot.db"], store.blind = storedObject{content: []byte("theirs")}, true
		Expect(Run(ctx, saving).Message).To(ContainSubstring("412"))
		Expect(store.objects["/bucket/dir/snapshot.db"].content).To(BeEquivalentTo("theirs"))
	})

	It("fails when the store gives back other bytes", func(ctx context.Context) {
		store.rots = true
		Expect(Run(ctx, saving).Reason).To(Equal(task.ReasonSnapshotDamaged))
	})

	It("says why etcd cannot be reached, and leaves that to be retried", func(ctx context.Context) {
		saving.ClusterURL = freeURL()
		Expect(Run(ctx, saving)).To(And(HaveField("Reason", ""), HaveField("Message", ContainSubstring("connection refused"))))
		Expect(store.objects).To(BeEmpty())
	})

	Context("under a CORRUPT alarm", func() {
		blame := func(ctx context.Context, id uint64) {
			set := func(ctx context.Context, action etcdserverpb.AlarmRequest_AlarmAction) error {
				request := &etcdserverpb.AlarmRequest{Action: action, MemberID: id, Alarm: etcdserverpb.AlarmType_CORRUPT}
				_, err := etcdserverpb.NewMaintenanceClient(etcd.ActiveConnection()).Alarm(ctx, request)
				return err
			}
			Expect(set(ctx, etcdserverpb.AlarmRequest_ACTIVATE)).To(Succeed())
			DeferCleanup(set, etcdserverpb.AlarmRequest_DEACTIVATE)
		}
		expectRefusal := func(ctx context.Context, text string) {
			GinkgoHelper()
			Expect(Run(ctx, saving)).To(And(HaveField("Reason", ""), HaveField("Message", And(ContainSubstring("CORRUPT"), ContainSubstring(text)))))
			Expect(store.objects).To(BeEmpty())
		}

		It("saves a member that is named", func(ctx context.Context) {
			blame(ctx, 0)
			Expect(Run(ctx, saving).Message).To(BeEmpty())
		})

		It("saves none that a Service picks", func(ctx context.Context) {
			saving.ClusterURL = startService(clusterURL)
			blame(ctx, 0)
			expectRefusal(ctx, clusterURL)
		})

		It("saves none that the alarm blames", func(ctx context.Context) {
			status, err := etcd.Status(ctx, clusterURL)
			Expect(err).NotTo(HaveOccurred())
			blame(ctx, status.Header.MemberId)
			expectRefusal(ctx, "blames")
		})
	})

	It("saves through a Service", func(ctx context.Context) {
		saving.ClusterURL = startService(clusterURL)
		Expect(Run(ctx, saving).Message).To(BeEmpty())
	})

	DescribeTable("stores nothing of a stream that", func(ctx context.Context, spoil func([]byte) io.Reader) {
		for _, saving.ObjectURL = range []string{onS3(), "pvc://claim/snapshot.db"} {
			object, err := openObject(ctx, saving)
			Expect(err).NotTo(HaveOccurred())
			Expect(object.write(ctx, spoil(soundSnapshot(8)), "run", etcdv1alpha1.Snapshot{})).NotTo(Succeed())
		}
		Expect(store.objects).To(BeEmpty())
		Expect(os.ReadDir(saving.VolumeDir)).To(BeEmpty())
	},
		Entry("ends early", func(sound []byte) io.Reader { return bytes.NewReader(sound[:1024+32]) }),
		Entry("breaks", func(sound []byte) io.Reader {
			return io.MultiReader(bytes.NewReader(sound), iotest.ErrReader(io.ErrUnexpectedEOF))
		}),
	)
})

var _ = Describe("Choosing a member", func() {
	answering := func(cluster uint64, revision int64) *member {
		return &member{status: &etcdserverpb.StatusResponse{Header: &etcdserverpb.ResponseHeader{ClusterId: cluster, Revision: revision}}}
	}

	It("takes the most up to date of those that answer", func() {
		ahead := answering(1, 9)
		Expect(freshest([]*member{nil, answering(1, 7), ahead, answering(1, 8)})).To(BeIdenticalTo(ahead))
	})

	It("does not guess between two clusters", func() {
		Expect(freshest([]*member{answering(1, 7), answering(2, 9)})).Error().To(MatchError(ContainSubstring("two clusters")))
	})
})

var _ = DescribeTable("The members that a URL names", func(clusterURL string, wanted ...uint64) {
	endpoint, err := etcdv1alpha1.ParseClusterURL(clusterURL)
	Expect(err).NotTo(HaveOccurred())
	Expect(namedBy(endpoint, []*etcdserverpb.Member{
		{ID: 1, ClientURLs: []string{"http://c-1.c.team.svc:2379", "http://shared:2379"}},
		{ID: 2, ClientURLs: []string{"http://c-2.c:2379", "http://shared:2379"}},
		{ID: 3, ClientURLs: []string{"http://192.0.2.30:2379"}},
		{ID: 4},
	})).To(HaveExactElements(wanted))
},
	Entry("as advertised", "http://c-1.c.team.svc:2379", uint64(1)),
	Entry("shorter", "C-1.c", uint64(1)),
	Entry("longer", "c-2.c.team.svc.cluster.local.", uint64(2)),
	Entry("by address", "192.0.2.30", uint64(3)),
	Entry("a name that several advertise", "shared", uint64(1), uint64(2)),
	Entry("the cluster's Service", "c.team.svc"),
	Entry("another address", "192.0.2.3"),
	Entry("another port", "192.0.2.30:2479"),
)

var _ = DescribeTable("S3 parameters", func(given, wanted string) {
	location, err := etcdv1alpha1.ParseObjectURL("s3://bucket/key?" + given)
	Expect(err).NotTo(HaveOccurred())
	Expect(bucketURL(location)).To(HavePrefix("s3://bucket?" + wanted))
},
	Entry("disableSSL without an endpoint", "disableSSL=true&region=r", "disable_https=true&region=r"),
	Entry("a bare endpoint is https", "endpoint=host:1&region=r", "endpoint=https%3A%2F%2Fhost%3A1&region=r&"),
	Entry("disableSSL makes a bare endpoint http", "endpoint=host&disableSSL=true", "endpoint=http%3A%2F%2Fhost&region=us-east-1&"),
	Entry("disableSSL leaves an https endpoint alone", "endpoint=https://host&disableSSL=true", "endpoint=https%3A%2F%2Fhost&"),
)

var _ = It("strikes credentials out of a message", func() {
	dir := GinkgoT().TempDir()
	Expect(os.WriteFile(filepath.Join(dir, "AWS_ACCESS_KEY_ID"), []byte("AKIAEXAMPLE\n"), 0o600)).To(Succeed())
	Expect(redact(`no key AKIAEXAMPLE: Put "https://host/key?se=1&sig=abc%3D&sp=r"`, dir)).
		To(Equal(`no key [AWS_ACCESS_KEY_ID]: Put "https://host/key?se=1&sig=[redacted]&sp=r"`))
})
