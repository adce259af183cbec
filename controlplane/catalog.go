package controlplane

import (
	"sync"

	"github.com/scrub/scrub/internal/registry"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// catalog keeps each schema in etcd, once, for as long as a host on this replica has it.
type catalog struct {
	presence *registry.Presence

	mu    sync.Mutex
	users map[string]int // by hash
}

// retain adds a user to a schema, and reports false if it is not known. schema may be nil.
func (c *catalog) retain(hash string, schema *scrubv1.StreamSchema) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.users[hash] == 0 {
		if schema == nil {
			return false
		}
		if err := c.presence.SetSchema(hash, schema); err != nil {
			// The host's other streams still work, and this one shows why it does not.
			unusable := &scrubv1.StreamSchema{Name: schema.GetName(), Error: "the stream cannot be registered: " + err.Error()}
			_ = c.presence.SetSchema(hash, unusable) // If even its name is too long, the host's own record is refused.
		}
	}
	c.users[hash]++
	return true
}

func (c *catalog) release(hash string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.users[hash]--; c.users[hash] == 0 {
		delete(c.users, hash)
		_ = c.presence.SetSchema(hash, nil) // A removal cannot fail.
	}
}
