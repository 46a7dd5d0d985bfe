package etcdagent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
	"github.com/quintet-operators/quintet/internal/etcdagent/task"
)

const (
	statusTimeout = 5 * time.Second
	keepAlive     = 30 * time.Second
)

// member is a connection to one etcd server.
type member struct {
	client *clientv3.Client
	status *etcdserverpb.StatusResponse
}

// chooseMember asks every address behind the cluster's name, as a headless
// Service also lists members that are down, behind or still learning. It needs
// no quorum: the snapshot of a survivor is the way back from losing that.
func chooseMember(ctx context.Context, t task.Task) (*member, error) {
	endpoint, err := etcdv1alpha1.ParseClusterURL(t.ClusterURL)
	if err != nil {
		return nil, err
	}
	var secure *tls.Config
	if endpoint.Scheme == "https" {
		if secure, err = clientTLS(t.TLSDir); err != nil {
			return nil, err
		}
	}
	hosts, err := net.DefaultResolver.LookupHost(ctx, endpoint.Hostname())
	if err != nil {
		return nil, err
	}
	members, failures := make([]*member, len(hosts)), make([]error, len(hosts))
	var dials sync.WaitGroup
	for i, host := range hosts {
		dials.Go(func() { members[i], failures[i] = dialMember(ctx, endpoint, host, secure) })
	}
	dials.Wait()

	best, err := freshest(members)
	if best != nil {
		if err = best.checkSound(ctx, endpoint, corruptionAlarms(members)); err != nil {
			best = nil
		}
	}
	for _, other := range members {
		if other != nil && other != best {
			other.close()
		}
	}
	if best == nil && err == nil {
		err = errors.Join(failures...)
	}
	return best, err
}

// freshest returns the member that has applied the most, or nil if none answered.
func freshest(members []*member) (*member, error) {
	var best *member
	for _, candidate := range members {
		switch {
		case candidate == nil:
		case best != nil && candidate.status.Header.ClusterId != best.status.Header.ClusterId:
			return nil, fmt.Errorf("members of two clusters answer, %x and %x: name one member", best.status.Header.ClusterId, candidate.status.Header.ClusterId)
		case best == nil || candidate.status.Header.Revision > best.status.Header.Revision:
			best = candidate
		}
	}
	return best, nil
}

// dialMember connects to one host, and verifies it under the endpoint's name.
func dialMember(ctx context.Context, endpoint *url.URL, host string, secure *tls.Config) (*member, error) {
	address := net.JoinHostPort(host, endpoint.Port())
	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{endpoint.String()}, TLS: secure, Logger: zap.NewNop(),
		DialKeepAliveTime: keepAlive, DialKeepAliveTimeout: keepAlive,
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		})},
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	// Unlike the client's own Status, this fails at once, and with the cause.
	status, err := etcdserverpb.NewMaintenanceClient(client.ActiveConnection()).Status(ctx, &etcdserverpb.StatusRequest{})
	if err == nil && status.IsLearner {
		err = errors.New("it is a learner")
	}
	if err != nil {
		_ = client.Close()
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	return &member{client: client, status: status}, nil
}

// clientTLS reads a Secret that has a CA, a client certificate, or both.
func clientTLS(dir string) (*tls.Config, error) {
	ifPresent := func(name string) string {
		file := filepath.Join(dir, name)
		if _, err := os.Stat(file); dir == "" || err != nil {
			return ""
		}
		return file
	}
	return transport.TLSInfo{TrustedCAFile: ifPresent("ca.crt"), CertFile: ifPresent("tls.crt"), KeyFile: ifPresent("tls.key")}.ClientConfig()
}

func (m *member) describe() etcdv1alpha1.Snapshot {
	return etcdv1alpha1.Snapshot{
		ClusterID: etcdv1alpha1.FormatID(m.status.Header.ClusterId), Revision: m.status.Header.Revision, EtcdVersion: m.status.Version,
	}
}

func (m *member) close() { _ = m.client.Close() }
