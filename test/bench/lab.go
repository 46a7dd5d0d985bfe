package main

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quintet-operators/quintet/controllers"
	"github.com/quintet-operators/quintet/internal/devcluster"
	"github.com/quintet-operators/quintet/internal/install"
	"github.com/quintet-operators/quintet/internal/manager"
	"github.com/quintet-operators/quintet/internal/simnode"
)

const nodes = 20

// lab is a control plane with Quintet's CRDs. It has no manager and no
// webhooks, so that floors can be measured, until startManager.
type lab struct {
	settings
	*table
	cluster   *devcluster.Cluster
	client    client.Client
	clientset kubernetes.Interface
	// ownWrites counts the writes of this process: the driver's and the simulated nodes'.
	ownWrites writeCounter

	options      devcluster.InstallOptions
	installation *devcluster.Installation
	manager      *devcluster.Process
}

// inLab makes a suite that runs in a fresh lab.
func inLab(run func(context.Context, *lab) error) suite {
	return func(ctx context.Context, s settings, results *table) (err error) {
		dir, err := os.MkdirTemp("", "quintet-bench-")
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

		l := &lab{settings: s, table: results}
		if l.cluster, err = devcluster.Start(dir, io.Discard); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, l.stopManager(), l.cluster.Stop()) }()
		if err := l.prepare(ctx, dir); err != nil {
			return err
		}
		return run(ctx, l)
	}
}

func (l *lab) prepare(ctx context.Context, dir string) error {
	l.cluster.Config.Wrap(l.ownWrites.wrap)
	scheme, err := manager.NewScheme(controllers.All())
	if err != nil {
		return err
	}
	if l.client, err = client.New(l.cluster.Config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	if l.clientset, err = kubernetes.NewForConfig(l.cluster.Config); err != nil {
		return err
	}
	l.options = devcluster.InstallOptions{
		Kubeconfig: l.cluster.Kubeconfig, Operators: manager.Names(controllers.All()), Dir: dir, WebhookHost: "127.0.0.1",
	}
	if l.installation, err = devcluster.Install(ctx, l.options); err != nil {
		return err
	}
	return errors.Join(l.installation.RemoveWebhooks(ctx), l.cluster.StartWorkloads(ctx, simnode.Options{Nodes: nodes, Bind: true}, io.Discard))
}

// startManager installs the webhooks and runs the manager.
func (l *lab) startManager(ctx context.Context) (err error) {
	if l.installation, err = devcluster.Install(ctx, l.options); err != nil {
		return err
	}
	if err := l.issueManagerToken(ctx); err != nil {
		return err
	}
	return l.runManager(ctx)
}

// issueManagerToken has the manager sign in as a deployed one does, not as an administrator who impersonates it.
func (l *lab) issueManagerToken(ctx context.Context) error {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * time.Hour / time.Second))}}
	issued, err := l.clientset.CoreV1().ServiceAccounts(install.Namespace).CreateToken(ctx, install.ServiceAccount, request, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	kubeconfig, err := clientcmd.LoadFromFile(l.installation.Kubeconfig)
	if err != nil {
		return err
	}
	for _, user := range kubeconfig.AuthInfos {
		*user = clientcmdapi.AuthInfo{Token: issued.Status.Token}
	}
	return clientcmd.WriteToFile(*kubeconfig, l.installation.Kubeconfig)
}

// runManager runs bin/manager, logging to bin/bench.log, and waits until it is ready.
func (l *lab) runManager(ctx context.Context) error {
	logs, err := os.Create(devcluster.Program("bench.log"))
	if err != nil {
		return err
	}
	args := slices.Concat(l.installation.Args, []string{"--kubeconfig=" + l.installation.Kubeconfig}, l.managerArgs)
	if l.manager, err = devcluster.StartProcess(l.program, logs, args...); err != nil {
		return err
	}
	return l.installation.WaitForManager(ctx, l.manager.Exited)
}

func (l *lab) stopManager() error {
	if l.manager == nil {
		return nil
	}
	defer func() { l.manager = nil }()
	return l.manager.Stop()
}

// namespace creates a namespace in which pods can be created.
func (l *lab) namespace(ctx context.Context) (string, error) {
	return devcluster.NewNamespace(ctx, l.client)
}
