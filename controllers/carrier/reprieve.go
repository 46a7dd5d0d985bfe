package carrier

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	carrierv1alpha1 "github.com/quintet-operators/quintet/api/carrier/v1alpha1"
	"github.com/quintet-operators/quintet/internal/reconcile"
)

// defaultRemovalDelay covers a new replica's way into its Service, and a sidecar's dial that hangs until it times out.
const defaultRemovalDelay = 15 * time.Second

// reprieve keeps a new leader from taking the servers that it found for idle. A game may have
// allocated its own while no manager ran, and its sidecar needs a moment to say so. Only time
// can tell: a sidecar may report to any replica, and one with nothing to say writes nothing.
type reprieve struct {
	// servers includes the held ones, whose sidecars may report the end of one match before the start of the next.
	servers sets.Set[types.UID]
	until   time.Time
}

// left returns how much longer a server is spared, or zero.
func (r reprieve) left(server *carrierv1alpha1.GameServer, now time.Time) time.Duration {
	if !now.Before(r.until) || server.IsOver() || !r.servers.Has(server.UID) {
		return 0
	}
	return r.until.Sub(now)
}

// grantReprieve returns a Waker that wakes nothing. As one, it runs after the leader's listing and before a loop's first pass.
func (o *Operator) grantReprieve() reconcile.Waker {
	grant := sync.OnceFunc(func() {
		o.reprieve = reprieve{servers: sets.New[types.UID](), until: o.env.Clock.Now().Add(o.removalDelay)}
		for _, server := range o.servers.List() {
			o.reprieve.servers.Insert(server.UID)
		}
	})
	return func(context.Context, func(reconcile.Key)) { grant() }
}
