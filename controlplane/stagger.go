package controlplane

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
)

const (
	// staggerPerHost is a generous guess at the time to lease a query to one more host.
	staggerPerHost = 100 * time.Microsecond
	// smallFleet is the most hosts that may all answer at once.
	smallFleet = 100
)

// stagger is LeaseSet.stagger for this replica's hosts.
func (s *sessions) stagger() *durationpb.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.all) <= smallFleet {
		return nil
	}
	return durationpb.New(time.Duration(len(s.all)) * staggerPerHost)
}
