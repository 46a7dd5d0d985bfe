package carrier

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quintet-operators/quintet/internal/reconcile"
)

// byAdopter files the ownerless children that a restore leaves under the namespace and name of their owner.
const byAdopter = "adopter"

// adopterIn is the index byAdopter for children whose label names their owner.
func adopterIn[T client.Object](label string) func(T) []string {
	return func(child T) []string {
		name := child.GetLabels()[label]
		if name == "" || metav1.GetControllerOfNoCopy(child) != nil || child.GetDeletionTimestamp() != nil {
			return nil
		}
		return []string{reconcile.Key{Namespace: child.GetNamespace(), Name: name}.String()}
	}
}

func orphansOf[T client.Object](store *reconcile.Store[T], owner client.Object) []T {
	return store.ByIndex(byAdopter, client.ObjectKeyFromObject(owner).String())
}
