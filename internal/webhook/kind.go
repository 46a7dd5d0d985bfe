// Package webhook serves admission. One generic adapter, Kind, turns any type
// that validates itself into webhooks, and into the configuration that routes
// requests to them.
package webhook

import (
	"context"
	"fmt"
	"reflect"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/quintet-operators/quintet/api/rules"
)

// Registration is one kind's part in admission.
type Registration interface {
	serve(*Server)
	configure() ([]admissionv1.MutatingWebhook, []admissionv1.ValidatingWebhook)
}

// Kind registers a type for admission. Only Resource is required; the rest adds
// rules that need the cluster, which run after the type's own.
type Kind[T rules.Validator[T]] struct {
	Resource schema.GroupVersionResource

	// Defaults runs after the type's Default method, if that exists. A kind with
	// neither has no mutating webhook.
	Defaults func(context.Context, Request[T]) error
	// PodTemplates names the templates for the API server to judge.
	PodTemplates func(T) []PodTemplate
	// Secrets names the Secrets that a user must be allowed to read to name them.
	Secrets func(T) []SecretReference
	// Checks judge a create or an update. On update they must pass what is unchanged.
	Checks []Check[T]

	// Dependents completes "Cascading protection refuses while …" where that
	// takes other objects to tell. It is empty when nothing depends on this one.
	Dependents func(context.Context, T) (string, error)
	// CheckDelete refuses a delete, with 403, whether or not the object is
	// labelled. With it, no object of the kind can be deleted while the manager is down.
	CheckDelete func(context.Context, T) error

	// JudgedLabels and JudgedAnnotations are the keys that rules read. An update
	// that leaves these, the spec and the protection label alone skips admission.
	JudgedLabels, JudgedAnnotations []string
	// JudgeEveryUpdate is for a kind that has no spec.
	JudgeEveryUpdate bool
}

// Request is a create or an update.
type Request[T any] struct {
	Object T
	// Old is the stored object, or nil on create.
	Old  T
	User authenticationv1.UserInfo
}

// Check is a rule that needs the cluster. An error, as opposed to a fault,
// means that it could not tell, and fails the request with 500.
type Check[T any] func(context.Context, Request[T]) (rules.Warnings, field.ErrorList, error)

func (k Kind[T]) serve(server *Server) {
	scheme, adapter := server.env.Manager.GetScheme(), &adapter[T]{Kind: k, server: server}
	if k.PodTemplates != nil {
		server.judgesPodTemplates = true
	}
	if k.mutates() {
		server.handle(routeOf("mutate", k.Resource), quietly(admission.WithDefaulter[T](scheme, adapter)))
	}
	server.handle(routeOf("validate", k.Resource), passWithoutOldObject(quietly(admission.WithValidator[T](scheme, adapter))))
}

func (k Kind[T]) mutates() bool {
	return k.Defaults != nil || reflect.TypeFor[T]().Implements(reflect.TypeFor[rules.Defaulter]())
}

// adapter is a Kind as controller-runtime's Defaulter and Validator.
type adapter[T rules.Validator[T]] struct {
	Kind[T]
	server *Server
}

func (a *adapter[T]) Default(ctx context.Context, object T) error {
	if defaulter, ok := runtime.Object(object).(rules.Defaulter); ok {
		defaulter.Default()
	}
	if a.Defaults == nil {
		return nil
	}
	review := reviewOf(ctx)
	request := Request[T]{Object: object, User: review.UserInfo}
	if len(review.OldObject.Raw) > 0 {
		request.Old = reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
		if err := a.server.decoder.DecodeRaw(review.OldObject, request.Old); err != nil {
			return apierrors.NewBadRequest(err.Error())
		}
	}
	return a.Defaults(ctx, request)
}

func (a *adapter[T]) ValidateCreate(ctx context.Context, object T) (admission.Warnings, error) {
	warnings, faults := object.ValidateCreate()
	return a.finish(ctx, Request[T]{Object: object}, warnings, faults)
}

func (a *adapter[T]) ValidateUpdate(ctx context.Context, old, object T) (admission.Warnings, error) {
	warnings, faults := object.ValidateUpdate(old)
	return a.finish(ctx, Request[T]{Object: object, Old: old}, warnings, faults)
}

// finish adds the findings of the checks to those of the type's own rules.
func (a *adapter[T]) finish(ctx context.Context, request Request[T], warnings rules.Warnings, faults field.ErrorList) (admission.Warnings, error) {
	review := reviewOf(ctx)
	request.User = review.UserInfo
	for _, check := range append([]Check[T]{a.checkNamespaceProtection, a.checkPodTemplates, a.checkSecrets}, a.Checks...) {
		moreWarnings, moreFaults, err := check(ctx, request)
		if err != nil && len(faults) == 0 {
			return admission.Warnings(warnings), apierrors.NewInternalError(err)
		}
		warnings = append(warnings, moreWarnings...)
		faults = appendNewFields(faults, moreFaults)
	}
	if len(faults) == 0 {
		return admission.Warnings(warnings), nil
	}
	kind := schema.GroupKind{Group: review.Kind.Group, Kind: review.Kind.Kind}
	return admission.Warnings(warnings), apierrors.NewInvalid(kind, request.Object.GetName(), faults)
}

// appendNewFields leaves out a later check's view of a field that is already at fault.
func appendNewFields(faults, more field.ErrorList) field.ErrorList {
	reported := make(map[string]bool, len(faults))
	for _, fault := range faults {
		reported[fault.Field] = true
	}
	for _, fault := range more {
		if !reported[fault.Field] {
			faults = append(faults, fault)
		}
	}
	return faults
}

func (a *adapter[T]) ValidateDelete(ctx context.Context, object T) (admission.Warnings, error) {
	if object.GetDeletionTimestamp() != nil {
		return nil, nil
	}
	if err := protect(ctx, object, object.ValidateDelete(), a.Dependents); err != nil || a.CheckDelete == nil {
		return nil, err
	}
	if err := a.CheckDelete(ctx, object); err != nil {
		return nil, apierrors.NewForbidden(a.Resource.GroupResource(), object.GetName(), err)
	}
	return nil, nil
}

// reviewOf returns the request that controller-runtime put in the context.
func reviewOf(ctx context.Context) admission.Request {
	review, err := admission.RequestFromContext(ctx)
	if err != nil {
		panic(fmt.Errorf("called outside a webhook: %w", err))
	}
	return review
}
