package wire

import (
	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/reconcile"
)

func encodeEvidence(e reconcile.Evidence) *pb.Evidence {
	return &pb.Evidence{
		Name: Text(e.Name), Address: Text(e.Address.String()), Planned: e.Planned, Earlier: e.Earlier,
		Folder: Text(e.Folder), Saved: Each(e.Saved, Text), Missed: Each(e.Missed, Text), Lost: Text(e.Lost),
	}
}

func decodeEvidence(e *pb.Evidence) reconcile.Evidence {
	return reconcile.Evidence{
		Name: e.Name, Address: decodeAddress(e.Address), Planned: e.Planned, Earlier: e.Earlier,
		Folder: e.Folder, Saved: e.Saved, Missed: e.Missed, Lost: e.Lost,
	}
}
