package webhook

import (
	"context"
	"net/http"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/quintet-operators/quintet/internal/reconcile"
)

// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch

// Server holds what the webhooks of all kinds share.
type Server struct {
	env     *reconcile.Env
	decoder admission.Decoder

	judgesPodTemplates bool
	podTemplates       *podTemplateJudge
}

// Serve adds the webhooks of some kinds to the manager.
func Serve(env *reconcile.Env, registrations []Registration) error {
	server := &Server{env: env, decoder: admission.NewDecoder(env.Manager.GetScheme())}
	for _, registration := range registrations {
		registration.serve(server)
	}
	if !server.judgesPodTemplates {
		return nil
	}
	namespaces, err := reconcile.NewStore(env, reconcile.StoreOptions[*corev1.Namespace]{
		Trim: func(namespace *corev1.Namespace) { namespace.Annotations = nil },
	})
	if err != nil {
		return err
	}
	// A user waits for each dry run. On connections of their own they never queue
	// behind watches, and HTTP/1.1 spares both ends a hand-over between goroutines.
	cluster := rest.CopyConfig(env.Manager.GetConfig())
	cluster.NextProtos = []string{"http/1.1"}
	core, err := coreclient.NewForConfig(cluster)
	if err != nil {
		return err
	}
	server.podTemplates = &podTemplateJudge{core: core.RESTClient(), namespaces: namespaces, passes: lru.New(rememberedPasses)}
	return nil
}

// handle serves a webhook, which answers only from stores that are filled.
func (s *Server) handle(path string, handler admission.Handler) {
	counted := countAdmissions(path)
	s.env.Manager.GetWebhookServer().Register(path, quietly(&admission.Webhook{
		Handler: admission.HandlerFunc(func(ctx context.Context, request admission.Request) admission.Response {
			if err := s.env.WaitForStores(ctx); err != nil {
				return counted(admission.Errored(http.StatusServiceUnavailable, err))
			}
			return counted(handler.Handle(ctx, request))
		}),
	}))
}

// quietly spares each request the rendering of its fields, for log lines that are never written.
func quietly(hook *admission.Webhook) *admission.Webhook {
	hook.LogConstructor = func(base logr.Logger, _ *admission.Request) logr.Logger { return base }
	return hook
}
