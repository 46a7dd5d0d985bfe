package etcdagent

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/quintet-operators/quintet/internal/devcluster"
)

func TestAgent(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "etcd agent")
}

const (
	accessKey = "test-access-key"
	// azureKey is "test-account-key" in Base64.
	azureKey = "dGVzdC1hY2NvdW50LWtleQ=="
)

// Static credentials keep every SDK from looking for others on the machine or its network.
var _ = BeforeSuite(func() {
	empty := filepath.Join(GinkgoT().TempDir(), "empty")
	Expect(os.WriteFile(empty, nil, 0o600)).To(Succeed())
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": accessKey, "AWS_SECRET_ACCESS_KEY": "test-secret-key", "AWS_REGION": "", "AWS_PROFILE": "",
		"AWS_CONFIG_FILE": empty, "AWS_SHARED_CREDENTIALS_FILE": empty, "AWS_EC2_METADATA_DISABLED": "true",
		"AZURE_STORAGE_ACCOUNT": "account", "AZURE_STORAGE_KEY": azureKey,
	} {
		GinkgoT().Setenv(name, value)
	}
})

// startEtcd runs a real member on loopback, and returns its client URL.
func startEtcd(ctx context.Context) (string, *clientv3.Client) {
	GinkgoHelper()
	clientURL, peerURL := freeURL(), freeURL()
	process, err := devcluster.StartProcess("etcd", io.Discard,
		"--data-dir="+GinkgoT().TempDir(), "--unsafe-no-fsync", "--election-timeout=100", "--heartbeat-interval=10",
		"--listen-client-urls="+clientURL, "--advertise-client-urls="+clientURL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL,
	)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(process.Stop)
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{clientURL}, Logger: zap.NewNop()})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(client.Close)
	Expect(client.Put(ctx, "key", "value")).Error().NotTo(HaveOccurred())
	return clientURL, client
}

// startService forwards connections to a member, as a ClusterIP does, and returns its own URL.
func startService(memberURL string) string {
	GinkgoHelper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(listener.Close)
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for front, err := listener.Accept(); err == nil; front, err = listener.Accept() {
			if back, err := net.Dial("tcp", strings.TrimPrefix(memberURL, "http://")); err == nil {
				go pipe(front, back)
				go pipe(back, front)
			}
		}
	}()
	return "http://" + listener.Addr().String()
}

func freeURL() string {
	GinkgoHelper()
	port, err := devcluster.FreePort()
	Expect(err).NotTo(HaveOccurred())
	return fmt.Sprintf("http://127.0.0.1:%d", port)
}

// soundSnapshot is noise in the shape of a snapshot.
func soundSnapshot(sectors int) []byte {
	content := make([]byte, sectors*sectorSize)
	rand.New(rand.NewSource(GinkgoRandomSeed())).Read(content)
	sum := sha256.Sum256(content)
	return append(content, sum[:]...)
}

func digestOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }
