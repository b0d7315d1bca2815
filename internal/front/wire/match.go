package wire

import (
	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/schema"
)

// EncodeMatch is the inverse of [DecodeMatch]. Both return nil for nil.
func EncodeMatch(m *schema.Match) *pb.Match {
	if m == nil {
		return nil
	}
	return &pb.Match{
		Labels: m.Labels, ClaimLabels: m.ClaimLabels, PodLabels: m.PodLabels, NamespaceLabels: m.NamespaceLabels,
		Image: m.Image, Namespace: m.Namespace, Except: EncodeMatch(m.Except),
	}
}

// DecodeMatch is the inverse of [EncodeMatch].
func DecodeMatch(m *pb.Match) *schema.Match {
	if m == nil {
		return nil
	}
	return &schema.Match{
		Labels: m.Labels, ClaimLabels: m.ClaimLabels, PodLabels: m.PodLabels, NamespaceLabels: m.NamespaceLabels,
		Image: m.Image, Namespace: m.Namespace, Except: DecodeMatch(m.Except),
	}
}
