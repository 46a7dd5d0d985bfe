package reconcile

import (
	"strconv"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// versionedCache merges two feeds, the watch and the replies to our own
// writes, and keeps whichever has the higher resource version. It is the
// reflector's store, so a fresh listing settles any write whose event was
// missed, and nothing has to expire.
type versionedCache[T client.Object] struct {
	objects cache.ThreadSafeStore
	trim    func(T)
	synced  chan struct{}
	// selector is the watch's. No event ever comes for an object outside it.
	selector labels.Selector

	// mutex orders changes and their handlers; reads do not take it.
	mutex    sync.Mutex
	handlers []func(before, after T)
	// watched is the version up to which the watch has told us everything.
	watched uint64
	listed  bool
}

var _ cache.TransformingStore = (*versionedCache[client.Object])(nil)

func newVersionedCache[T client.Object](options StoreOptions[T], selector labels.Selector) *versionedCache[T] {
	indexers := cache.Indexers{
		cache.NamespaceIndex: cache.MetaNamespaceIndexFunc,
		ownerIndex:           func(object any) ([]string, error) { return ownerKeys(object.(T)), nil },
	}
	for name, values := range options.Indexes {
		indexers[name] = func(object any) ([]string, error) { return values(object.(T)), nil }
	}
	return &versionedCache[T]{
		objects:  cache.NewThreadSafeStore(indexers, cache.Indices{}),
		synced:   make(chan struct{}),
		selector: selector,
		trim: func(object T) {
			object.SetManagedFields(nil)
			if options.Trim != nil {
				options.Trim(object)
			}
		},
	}
}

// Add takes an event from the watch.
func (c *versionedCache[T]) Add(object any) error { return c.Update(object) }

// Update takes an event from the watch.
func (c *versionedCache[T]) Update(event any) error {
	object := event.(T)
	c.trim(object)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.watched = max(c.watched, versionOf(object))
	c.keepNewer(object)
	return nil
}

// Delete takes an event from the watch.
func (c *versionedCache[T]) Delete(event any) error {
	object := event.(T)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.watched = max(c.watched, versionOf(object))
	// The same object is held at a later version if it left the selector just before a write of ours.
	if held, found := c.get(keyOf(object)); found && (held.GetUID() == object.GetUID() || versionOf(held) <= versionOf(object)) {
		c.remove(held)
	}
	return nil
}

// Replace takes a whole listing, which overrules all but the writes made since.
// That includes later versions of an object, which a restore of etcd takes back.
func (c *versionedCache[T]) Replace(listing []any, resourceVersion string) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	version := parseVersion(resourceVersion)
	rewound := version < c.watched
	c.watched = version
	overruled := func(held T) bool { return rewound || versionOf(held) <= version }

	objects, listed := make([]T, len(listing)), make(map[string]bool, len(listing))
	for i, item := range listing {
		if same, isHeld := item.(unchanged); isHeld {
			objects[i] = same.Object.(T)
		} else {
			objects[i] = item.(T)
			c.trim(objects[i])
		}
		listed[keyOf(objects[i])] = true
	}
	for _, held := range typed[T](c.objects.List()) {
		if !listed[keyOf(held)] && overruled(held) {
			c.remove(held)
		}
	}
	for _, object := range objects {
		if held, found := c.get(keyOf(object)); found && overruled(held) && versionOf(held) > versionOf(object) {
			c.put(held, object)
		} else {
			c.keepNewer(object)
		}
	}
	if !c.listed {
		c.listed = true
		close(c.synced)
	}
	return nil
}

// Resync is never called: the reflector has no resync period.
func (c *versionedCache[T]) Resync() error { return nil }

// unchanged stands in a listing for an object that is held. That has readers, so it is not trimmed again.
type unchanged struct{ client.Object }

// Transformer trims the objects of a streamed listing as they arrive. It lets go of
// those that are held already, or a second listing would double the memory.
func (c *versionedCache[T]) Transformer() cache.TransformFunc {
	return func(item any) (any, error) {
		object := item.(T)
		if held, found := c.get(keyOf(object)); found && held.GetUID() == object.GetUID() && versionOf(held) == versionOf(object) {
			return unchanged{held}, nil
		}
		c.trim(object)
		return object, nil
	}
}

// written takes the server's reply to a write, unless the watch is already
// past it and may have seen the object go, or will never report its end.
func (c *versionedCache[T]) written(object T) {
	selected := c.selector.Matches(labels.Set(object.GetLabels()))
	c.trim(object)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	held, found := c.get(keyOf(object))
	if versionOf(object) > c.watched && (selected || found && held.GetUID() == object.GetUID()) {
		c.keepNewer(object)
	}
}

// deleted shows an object as terminating until the watch reports its end.
func (c *versionedCache[T]) deleted(key string, uid types.UID, now metav1.Time) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	held, found := c.get(key)
	if !found || held.GetUID() != uid || held.GetDeletionTimestamp() != nil {
		return
	}
	terminating := shallowCopy(held)
	terminating.SetDeletionTimestamp(&now)
	c.objects.Update(key, terminating)
	c.notify(held, terminating)
}

func (c *versionedCache[T]) keepNewer(object T) {
	held, found := c.get(keyOf(object))
	if found && versionOf(held) >= versionOf(object) {
		return
	}
	if found && held.GetUID() == object.GetUID() && object.GetDeletionTimestamp() == nil {
		// A deletion cannot be undone: this version is from just before ours.
		object.SetDeletionTimestamp(held.GetDeletionTimestamp())
	}
	c.put(held, object)
}

// put stores an object in place of held, which may be nil. Readers never find the name vacant.
func (c *versionedCache[T]) put(held, object T) {
	c.objects.Update(keyOf(object), object)
	if !isNil(held) && held.GetUID() != object.GetUID() {
		c.notify(held, *new(T))
		held = *new(T)
	}
	c.notify(held, object)
}

func (c *versionedCache[T]) remove(held T) {
	c.objects.Delete(keyOf(held))
	c.notify(held, *new(T))
}

func (c *versionedCache[T]) get(key string) (T, bool) {
	object, found := c.objects.Get(key)
	if !found {
		return *new(T), false
	}
	return object.(T), true
}

func (c *versionedCache[T]) subscribe(handle func(before, after T)) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.handlers = append(c.handlers, handle)
	for _, object := range typed[T](c.objects.List()) {
		handle(*new(T), object)
	}
}

func (c *versionedCache[T]) notify(before, after T) {
	for _, handle := range c.handlers {
		handle(before, after)
	}
}

func keyOf(object client.Object) string { return cache.MetaObjectToName(object).String() }

func versionOf(object client.Object) uint64 { return parseVersion(object.GetResourceVersion()) }

// parseVersion relies on versions of one resource being ordered integers,
// which Kubernetes guarantees for built-in and custom resources.
func parseVersion(resourceVersion string) uint64 {
	version, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return version
}
