// Package testenv runs operators for an envtest suite: a real API server and
// controller manager, simulated nodes, and the manager in this process under
// its generated RBAC and webhook configurations.
package testenv

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"github.com/spf13/pflag"
	coordinationv1 "k8s.io/api/coordination/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quintet-operators/quintet/internal/devcluster"
	"github.com/quintet-operators/quintet/internal/install"
	"github.com/quintet-operators/quintet/internal/manager"
	"github.com/quintet-operators/quintet/internal/simnode"
)

// Nodes is how many nodes are simulated.
const Nodes = 3

// Environment is a running cluster and manager.
type Environment struct {
	*devcluster.Cluster
	// Client is an administrator's. It reads live, validates fields strictly, and is komega's too.
	Client client.Client
	// Installation has the manager's flags and kubeconfig.
	Installation *devcluster.Installation
	// Configure, if set, adjusts the connection of each manager started from then on.
	Configure func(*rest.Config)

	operators   func() []manager.Operator
	args        []string
	stopManager func()
	warnings    *warningLog
}

// Start is called in BeforeSuite, and cleans up after the suite. Operators
// returns new values for each start of the manager; args are further flags for it.
func Start(ctx context.Context, operators func() []manager.Operator, args ...string) *Environment {
	ginkgo.GinkgoHelper()
	e := StartWithoutManager(ctx, simnode.Options{Nodes: Nodes, Bind: true}, operators, args...)
	e.StartManager(ctx)
	ginkgo.DeferCleanup(e.StopManager)
	return e
}

// StartWithoutManager is Start for a suite that calls RunManager itself.
func StartWithoutManager(ctx context.Context, nodes simnode.Options, operators func() []manager.Operator, args ...string) *Environment {
	ginkgo.GinkgoHelper()
	log.SetLogger(ginkgo.GinkgoLogr)
	klog.SetLogger(ginkgo.GinkgoLogr)
	gomega.SetDefaultEventuallyTimeout(time.Minute)
	gomega.SetDefaultEventuallyPollingInterval(50 * time.Millisecond)

	dir := ginkgo.GinkgoT().TempDir()
	cluster, err := devcluster.Start(dir, io.Discard)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	ginkgo.DeferCleanup(cluster.Stop)

	e := &Environment{Cluster: cluster, operators: operators, args: args, warnings: &warningLog{}}
	e.Installation, err = devcluster.Install(ctx, devcluster.InstallOptions{
		Kubeconfig: cluster.Kubeconfig, Operators: manager.Names(operators()), Dir: dir, WebhookHost: "127.0.0.1",
	})
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	gomega.Expect(cluster.StartWorkloads(ctx, nodes, io.Discard)).To(gomega.Succeed())

	e.Client = e.ClientAs("")
	komega.SetClient(e.Client)
	return e
}

// ClientAs returns a client that impersonates a user, or the administrator's if the name is empty.
func (e *Environment) ClientAs(user string, groups ...string) client.Client {
	ginkgo.GinkgoHelper()
	scheme, err := manager.NewScheme(e.operators())
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	gomega.Expect(apiextensionsv1.AddToScheme(scheme)).To(gomega.Succeed())
	config := rest.CopyConfig(e.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: groups}
	config.WarningHandlerWithContext = e.warnings
	c, err := client.New(config, client.Options{Scheme: scheme})
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	return client.WithFieldValidation(c, metav1.FieldValidationStrict)
}

// StartManager starts a manager that remembers nothing, with further flags, and waits until it serves.
func (e *Environment) StartManager(ctx context.Context, args ...string) {
	ginkgo.GinkgoHelper()
	var exited <-chan struct{}
	e.stopManager, exited = e.runManager(args...)
	gomega.Expect(e.Installation.WaitForManager(ctx, exited)).To(gomega.Succeed())
}

// StartStandby starts a second manager that never becomes the leader and that
// no webhook points at. It does not wait for it. Stop ends it, as the spec's end does.
func (e *Environment) StartStandby(ctx context.Context, args ...string) (stop func()) {
	ginkgo.GinkgoHelper()
	held := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: install.Namespace, GenerateName: "standby-"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("another"), LeaseDurationSeconds: new(int32(3600))},
	}
	gomega.Expect(e.Client.Create(ctx, held)).To(gomega.Succeed())
	port, err := devcluster.FreePort()
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	stop, _ = e.runManager(append(args,
		"--leader-elect=true", "--lease="+held.Name, "--health-probe-bind-address=0", fmt.Sprint("--webhook-bind-address=127.0.0.1:", port))...)
	ginkgo.DeferCleanup(stop)
	return stop
}

func (e *Environment) runManager(args ...string) (func(), <-chan struct{}) {
	running, stop := context.WithCancel(context.Background())
	exited, configure := make(chan struct{}), e.Configure
	go func() {
		defer close(exited)
		defer ginkgo.GinkgoRecover()
		gomega.Expect(e.RunManager(running, configure, args...)).To(gomega.Succeed())
	}()
	return func() { stop(); <-exited }, exited
}

// RunManager runs a manager with further flags until it fails or the context ends. Configure may be nil.
func (e *Environment) RunManager(ctx context.Context, configure func(*rest.Config), args ...string) error {
	operators, flags := e.operators(), pflag.NewFlagSet("manager", pflag.ContinueOnError)
	var options manager.Options
	options.BindFlags(flags, operators)
	if err := flags.Parse(slices.Concat([]string{"--leader-elect=false"}, e.Installation.Args, e.args, args)); err != nil {
		return err
	}
	config, err := devcluster.LoadConfig(e.Installation.Kubeconfig)
	if err != nil {
		return err
	}
	if configure != nil {
		configure(config)
	}
	return manager.Run(ctx, config, options, operators)
}

// StopManager stops the manager, if it runs. Its webhooks then refuse every request.
func (e *Environment) StopManager() { e.stopManager() }

// Namespace creates a namespace in which pods can be created.
func (e *Environment) Namespace(ctx context.Context) string {
	ginkgo.GinkgoHelper()
	namespace, err := devcluster.NewNamespace(ctx, e.Client)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	return namespace
}
