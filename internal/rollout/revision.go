package rollout

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/quintet-operators/quintet/api/naming"
)

// Hash names a template. Raise collisions to get another name when this one is
// taken. Find an existing revision by its content, never by its hash: other
// controllers, and other versions of the Kubernetes types, hash differently.
func Hash[Template any](template *Template, collisions int32) string {
	content, err := json.Marshal(template)
	if err != nil {
		panic(err) // API types always marshal.
	}
	return naming.Hash(string(content) + strconv.Itoa(int(collisions)))
}

// RevisionData encodes the data of a ControllerRevision. That is immutable to the byte, and a strategic
// merge patch, such as the garbage collector's, sorts its keys. So they are sorted from the start.
func RevisionData[Content any](content *Content) (runtime.RawExtension, error) {
	sorted, err := runtime.DefaultUnstructuredConverter.ToUnstructured(content)
	if err != nil {
		return runtime.RawExtension{}, err
	}
	raw, err := json.Marshal(sorted)
	return runtime.RawExtension{Raw: raw}, err
}

// History is the revisions of one owner, oldest first.
type History[Revision any] struct {
	Revisions []Revision
	number    func(Revision) int64
}

// NewHistory orders revisions by their numbers, and keeps the given order among equals.
func NewHistory[Revision any](revisions []Revision, number func(Revision) int64) History[Revision] {
	byNumber := func(a, b Revision) int { return cmp.Compare(number(a), number(b)) }
	return History[Revision]{Revisions: slices.SortedStableFunc(slices.Values(revisions), byNumber), number: number}
}

// Next returns the number for a new revision, or for an old one that is wanted again.
func (h History[Revision]) Next() int64 {
	if len(h.Revisions) == 0 {
		return 1
	}
	return h.number(h.Revisions[len(h.Revisions)-1]) + 1
}

// Newest returns the latest revision that matches.
func (h History[Revision]) Newest(matches func(Revision) bool) (found Revision, ok bool) {
	for _, revision := range slices.Backward(h.Revisions) {
		if matches(revision) {
			return revision, true
		}
	}
	return found, false
}

// Expired returns the oldest revisions beyond a limit. Those in use neither count nor expire.
func (h History[Revision]) Expired(limit int, inUse func(Revision) bool) []Revision {
	idle := slices.DeleteFunc(slices.Clone(h.Revisions), inUse)
	return idle[:max(len(idle)-max(limit, 0), 0)]
}
