package hostsdk

import (
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/internal/agent"
	"github.com/scrub/scrub/internal/engine"
)

// streamingCall gathers the event of one streaming call. One goroutine may send while another
// receives, and a third may end it.
type streamingCall struct {
	host   *Host
	stream *Stream[grpcCall]
	set    *agent.Set
	began  time.Duration
	// beforeEnd, if set, may add to the call just before it is logged.
	beforeEnd func()
	recording *recording

	mu    sync.Mutex
	call  grpcCall
	ended bool
	// held is the memory that the copied messages are charged.
	held int
}

func (h *Host) newStreamingCall(s *Stream[grpcCall], set *agent.Set, method string) *streamingCall {
	call := grpcCall{Method: method, request: payload{streamed: true}, response: payload{streamed: true}}
	return &streamingCall{host: h, stream: s, set: set, began: now(), call: call}
}

// record offers the call to captures, before any message has passed.
func (c *streamingCall) record(ctx context.Context, kind streaming) {
	c.recording = c.host.recordGRPC(ctx, c.stream, c.set, &c.call, kind)
}

func (c *streamingCall) sawRequest(m any) {
	c.recording.sawRequest(m, true)
	c.saw(m, &c.call.RequestMessages, &c.call.request, "request", "request_size")
}

func (c *streamingCall) sawResponse(m any) {
	c.recording.sawResponse(m, true)
	c.saw(m, &c.call.ResponseMessages, &c.call.response, "response", "response_size")
}

// saw counts a message, and sizes or copies it only if a query reads the column for that.
func (c *streamingCall) saw(message any, count *int64, p *payload, column, sizeColumn string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return
	}
	*count++
	keep := *count == 1 && c.set.Reads(column)
	if !keep && !c.set.Reads(sizeColumn) {
		return
	}
	defer func() {
		if recover() != nil { // Some other generators' messages work only with their own codec.
			p.unsized, p.lost = true, p.lost || keep
		}
	}()
	m, ok := asMessage(message)
	if !ok {
		p.unsized = true
		return
	}
	size := proto.Size(m)
	if p.bytes += size; !keep {
		return
	}
	// The program may reuse the message, so it is copied. A decoded one is larger than its encoding.
	cost := 256 + 4*size
	if p.lost = size > engine.MaxValueBytes || !c.host.agent.Hold(cost); !p.lost {
		c.held += cost
		p.first = proto.Clone(m)
	}
}

// end logs the call, unless it has ended already.
func (c *streamingCall) end(ctx context.Context, err error) {
	c.mu.Lock()
	again := c.ended
	c.ended = true
	c.mu.Unlock()
	if again {
		return
	}
	if c.beforeEnd != nil {
		c.beforeEnd()
	}
	c.call.end(c.began, err)
	c.stream.log(ctx, c.set, &c.call)
	c.recording.endGRPC(ctx, c.stream, &c.call)
	c.call.request.first, c.call.response.first = nil, nil
	c.host.agent.Release(c.held)
}
