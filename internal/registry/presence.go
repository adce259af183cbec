package registry

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/internal/dial"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// presenceTTL is how long, in seconds, a dead server's records outlive it.
	presenceTTL = 10
	// maxTxnOps is etcd's default for --max-txn-ops.
	maxTxnOps = 128
)

var errLeaseLost = errors.New("the lease was lost")

// Presence keeps one server's records in etcd for as long as that server lives. They share one
// lease, changes go out in batches, and all are written again if the lease is ever lost.
type Presence struct {
	client *clientv3.Client
	log    *slog.Logger
	id     string
	wake   chan struct{}

	mu       sync.Mutex
	records  map[string]string
	dirty    map[string]struct{}
	asked    uint64 // changes made
	written  uint64 // how many of them etcd has
	revision int64  // of the latest write
	leased   bool
	lingers  bool
	flushed  signal
}

// NewPresence returns a Presence with no records. It writes nothing until Run.
func NewPresence(client *clientv3.Client, log *slog.Logger) *Presence {
	return &Presence{
		client: client, log: log, id: strings.ToLower(rand.Text()[:12]), wake: make(chan struct{}, 1),
		records: map[string]string{}, dirty: map[string]struct{}{},
	}
}

// ID names this run of the server.
func (p *Presence) ID() string { return p.id }

// SetHost records the host on one Attach stream. A nil host removes the record.
func (p *Presence) SetHost(stream uint64, host *scrubv1.HostRecord) error {
	return p.set(hostPrefix+p.id+"/"+strconv.FormatUint(stream, 36), host)
}

// EvictHost removes every record that a mirror has of a host, such as one left by a server that has gone.
func (p *Presence) EvictHost(m *Mirror, incarnation string) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, key := range m.hostKeys[incarnation] {
		_ = p.set(key, (*scrubv1.HostRecord)(nil)) // A removal cannot fail.
	}
}

// Linger makes Run leave the records in etcd when it ends, until their lease runs out.
func (p *Presence) Linger() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lingers = true
}

// SetSchema records a schema that some of this server's hosts have. A nil schema removes the record.
func (p *Presence) SetSchema(hash string, schema *scrubv1.StreamSchema) error {
	return p.set(schemaPrefix+p.id+"/"+hash, schema)
}

// SetCollector announces this server as a collector.
func (p *Presence) SetCollector(collector *scrubv1.Collector) error {
	return p.set(collectorPrefix+p.id, collector)
}

func (p *Presence) set(key string, record proto.Message) error {
	value, err := proto.Marshal(record)
	if err != nil {
		return err
	}
	if len(value) > MaxValueBytes {
		return fmt.Errorf("its description takes %d bytes, and the limit is %d", len(value), MaxValueBytes)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if record.ProtoReflect().IsValid() {
		p.records[key] = string(value)
	} else {
		delete(p.records, key)
	}
	p.dirty[key] = struct{}{}
	p.asked++
	select {
	case p.wake <- struct{}{}:
	default:
	}
	return nil
}

// Flush waits until etcd has every change made so far, and returns a revision at which mirrors do.
func (p *Presence) Flush(ctx context.Context) (int64, error) {
	p.mu.Lock()
	for target := p.asked; !p.leased || p.written < target; p.mu.Lock() {
		flushed := p.flushed.wait()
		p.mu.Unlock()
		select {
		case <-flushed:
		case <-ctx.Done():
			return 0, fmt.Errorf("register in etcd: %w", ctx.Err())
		}
	}
	defer p.mu.Unlock()
	return p.revision, nil
}

// Run keeps the records in etcd until ctx ends, and then removes them.
func (p *Presence) Run(ctx context.Context) {
	var backoff dial.Backoff
	for {
		err := p.hold(ctx, &backoff)
		if ctx.Err() != nil {
			return
		}
		p.log.Warn("not registered in etcd; trying again", "error", err)
		if !backoff.Wait(ctx) {
			return
		}
	}
}

// hold takes a lease and writes under it until it is lost.
func (p *Presence) hold(ctx context.Context, backoff *dial.Backoff) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	granting, granted := context.WithTimeout(ctx, callTimeout)
	lease, err := p.client.Grant(granting, presenceTTL)
	granted()
	if err != nil {
		return err
	}
	defer p.release(ctx, lease.ID)
	alive, err := p.client.KeepAlive(ctx, lease.ID)
	if err != nil {
		return err
	}
	fencing, fenced := context.WithTimeout(ctx, callTimeout)
	defer fenced()
	if _, err := p.client.Put(fencing, ownerPrefix+p.id, "", clientv3.WithLease(lease.ID)); err != nil {
		return err
	}
	for {
		if err := p.write(ctx, lease.ID); err != nil {
			return err
		}
		backoff.Reset()
		select {
		case <-p.wake:
		case _, ok := <-alive:
			if !ok {
				return errLeaseLost
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// release gives up a lease. Unless the server is stopping, the lease is left to run out, so that the
// records do not vanish before they are written under the next one.
func (p *Presence) release(ctx context.Context, lease clientv3.LeaseID) {
	p.mu.Lock()
	p.leased = false
	revoke := ctx.Err() != nil && !p.lingers
	for key := range p.records {
		p.dirty[key] = struct{}{}
	}
	p.mu.Unlock()
	if revoke {
		revoking, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = p.client.Revoke(revoking, lease) // If this fails, the lease runs out.
	}
}

// write sends every pending change, in as few transactions as etcd allows.
func (p *Presence) write(ctx context.Context, lease clientv3.LeaseID) error {
	ops, asked := p.pending(lease)
	for len(ops) > 0 {
		n, size := 0, 0
		for ; n < min(len(ops), maxTxnOps); n++ {
			if size += len(ops[n].ValueBytes()); n > 0 && size > MaxValueBytes {
				break
			}
		}
		if err := p.commit(ctx, lease, ops[:n]); err != nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			for _, op := range ops {
				p.dirty[string(op.KeyBytes())] = struct{}{}
			}
			return err
		}
		ops = ops[n:]
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.written, p.leased = asked, true
	p.flushed.raise()
	return nil
}

func (p *Presence) pending(lease clientv3.LeaseID) (ops []clientv3.Op, asked uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key := range p.dirty {
		if value, ok := p.records[key]; ok {
			ops = append(ops, clientv3.OpPut(key, value, clientv3.WithLease(lease)))
		} else {
			ops = append(ops, clientv3.OpDelete(key))
		}
	}
	clear(p.dirty)
	return ops, p.asked
}

// commit writes only while lease is this server's latest. A transaction that timed out may still reach
// etcd, and would otherwise move records back under a lease that is about to run out.
func (p *Presence) commit(ctx context.Context, lease clientv3.LeaseID, ops []clientv3.Op) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	latest := clientv3.Compare(clientv3.LeaseValue(ownerPrefix+p.id), "=", lease)
	response, err := p.client.Txn(ctx).If(latest).Then(ops...).Commit()
	if err != nil {
		return err
	}
	if !response.Succeeded {
		return errLeaseLost
	}
	// A transaction that changed nothing bears the revision of some other write, which a mirror may never see.
	for _, r := range response.Responses {
		if r.GetResponsePut() != nil || r.GetResponseDeleteRange().GetDeleted() > 0 {
			p.mu.Lock()
			p.revision = response.Header.Revision
			p.mu.Unlock()
			break
		}
	}
	return nil
}
