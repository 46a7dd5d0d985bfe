package reconcile

import (
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

const ownerIndex = "owner"

// Store caches the objects of one kind and writes them. A read sees every
// write that went through the store, even before the watch delivers it, so a
// reconciler never repeats a create or a delete because its cache is behind.
//
// Reads return the cached objects themselves, in no order: copy before changing one.
type Store[T client.Object] struct {
	env   *Env
	cache *versionedCache[T]

	api      rest.Interface
	resource string
}

// StoreOptions says what a store keeps.
type StoreOptions[T client.Object] struct {
	// LabelSelector, FieldSelector and Namespace narrow the watch.
	LabelSelector, FieldSelector, Namespace string
	// Trim drops the fields that nobody reads, to save memory. It may run twice
	// on one object. Managed fields are always dropped.
	Trim func(T)
	// Indexes are looked up with ByIndex.
	Indexes map[string]func(T) []string
}

// NewStore starts a watch, with the manager, on every replica: webhooks read
// stores too. A new leader lists afresh before its first pass.
func NewStore[T client.Object](env *Env, options StoreOptions[T]) (*Store[T], error) {
	mgr, example := env.Manager, newObject[T]()
	gvk, err := apiutil.GVKForObject(example, mgr.GetScheme())
	if err != nil {
		return nil, err
	}
	mapping, err := mgr.GetRESTMapper().RESTMapping(gvk.GroupKind(), gvk.Version)
	if err != nil {
		return nil, fmt.Errorf("finding %s (is its CRD installed?): %w", gvk.GroupKind(), err)
	}
	api, err := apiutil.RESTClientForGVK(gvk, false, false, mgr.GetConfig(), serializer.NewCodecFactory(mgr.GetScheme()), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	selector, err := labels.Parse(options.LabelSelector)
	if err != nil {
		return nil, err
	}
	source := cache.NewFilteredListWatchFromClient(api, mapping.Resource.Resource, options.Namespace, func(list *metav1.ListOptions) {
		list.LabelSelector, list.FieldSelector = options.LabelSelector, options.FieldSelector
		if list.ResourceVersion == "0" {
			list.ResourceVersion = "" // The reflector's first listing would take a state of any age.
		}
	})

	store := &Store[T]{env: env, cache: newVersionedCache(options, selector), api: api, resource: mapping.Resource.Resource}
	return store, store.follow(source, gvk.Kind)
}

// OpenStore is NewStore for a field, so that several can be opened in one errors.Join.
func OpenStore[T client.Object](env *Env, store **Store[T], options StoreOptions[T]) (err error) {
	*store, err = NewStore(env, options)
	return err
}

// Get returns the object of a name. The namespace is empty for a cluster-scoped kind.
func (s *Store[T]) Get(namespace, name string) (T, bool) {
	return s.cache.get(cache.NewObjectName(namespace, name).String())
}

// List returns every object.
func (s *Store[T]) List() []T {
	return typed[T](s.cache.objects.List())
}

// ByIndex returns the objects that an index of StoreOptions files under a value.
func (s *Store[T]) ByIndex(index, value string) []T {
	objects, err := s.cache.objects.ByIndex(index, value)
	if err != nil {
		panic(err) // The index was never declared.
	}
	return typed[T](objects)
}

// InNamespace returns the objects of a namespace.
func (s *Store[T]) InNamespace(namespace string) []T {
	return s.ByIndex(cache.NamespaceIndex, namespace)
}

// OwnedBy returns the objects that owner controls.
func (s *Store[T]) OwnedBy(owner metav1.Object) []T {
	return s.ByIndex(ownerIndex, string(owner.GetUID()))
}

// OnChange calls handle for each object held now, then for each change, in
// order. Before is nil for a new object and after is nil for a deleted one.
// A handler must be quick, and may read stores but not write them.
func (s *Store[T]) OnChange(handle func(before, after T)) {
	s.cache.subscribe(handle)
}

func ownerKeys(object client.Object) []string {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return []string{string(owner.UID)}
	}
	return nil
}

// Key names an object in a work queue.
type Key = types.NamespacedName

// Keys returns the names of objects.
func Keys[T client.Object](objects ...T) []Key {
	keys := make([]Key, len(objects))
	for i, object := range objects {
		keys[i] = client.ObjectKeyFromObject(object)
	}
	return keys
}

func newObject[T client.Object]() T {
	return reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
}

func clone[T client.Object](object T) T {
	return object.DeepCopyObject().(T)
}

// shallowCopy shares the maps, slices and pointers of an object.
func shallowCopy[T client.Object](object T) T {
	copied := newObject[T]()
	reflect.ValueOf(copied).Elem().Set(reflect.ValueOf(object).Elem())
	return copied
}

func isNil[T client.Object](object T) bool {
	return reflect.ValueOf(object).IsNil()
}

func typed[T client.Object](objects []any) []T {
	result := make([]T, len(objects))
	for i, object := range objects {
		result[i] = object.(T)
	}
	return result
}
