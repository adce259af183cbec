package send

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http2/hpack"

	"github.com/scrub/scrub/replay/request"
)

// gRPC is spoken here over x/net's HTTP/2 frames, not through grpc-go, whose own
// work for a call would double the cost of a replay, and which cannot give each
// call its recorded user agent. A replay needs little of it: every message is at
// hand as bytes before the call starts, so the four kinds of call are all "send
// these, then read to the end".

// prefixSize is the length of the flag and the size that come before a message.
const prefixSize = 5

// errUnprocessed says that the server never looked at a call, so that even a
// write can be sent again.
var errUnprocessed = errors.New("the server refused the call before reading it")

// call is a sender's gRPC call in flight. From when it starts until done is
// signalled, it is guarded by its connection's lock.
type call struct {
	done chan struct{}
	out  []byte
	callState

	body     limitedBuffer
	messages [][]byte
}

// callState is what each call starts afresh.
type callState struct {
	id       uint32
	deadline time.Time
	window   int    // bytes that may be sent
	received uint32 // bytes that have not been granted again
	sentAll  bool
	finished bool
	err      error
	reply
}

// reply is the response headers and trailers that matter.
type reply struct {
	httpStatus, contentType, status, message, coding string
}

func (r *reply) set(f hpack.HeaderField) {
	switch f.Name {
	case ":status":
		r.httpStatus = f.Value
	case "content-type":
		r.contentType = f.Value
	case "grpc-status":
		r.status = f.Value
	case "grpc-message":
		r.message = f.Value
	case "grpc-encoding":
		r.coding = f.Value
	}
}

func (c *Client) invoke(call *call, r *request.Record, keepBody bool) (request.Answer, error) {
	call.out = call.out[:0]
	for _, m := range r.Messages {
		call.out = append(binary.BigEndian.AppendUint32(append(call.out, 0), uint32(len(m))), m...)
	}
	var giveUp time.Time
	for pause := time.Duration(0); ; pause = min(2*pause+time.Millisecond, 100*time.Millisecond) {
		conn, err := c.connection()
		if err != nil {
			return request.Answer{}, err
		}
		start := time.Now()
		call.callState = callState{deadline: start.Add(c.config.Timeout)}
		call.body.reset(keepBody)
		if err = conn.roundTrip(call, r); err == nil {
			return c.answerOf(call, time.Since(start))
		}
		if giveUp.IsZero() {
			giveUp = call.deadline
		}
		if !errors.Is(err, errUnprocessed) || time.Now().After(giveUp) {
			return request.Answer{}, err
		}
		time.Sleep(pause)
	}
}

// connection returns the shared connection, or makes a new one. Calls that
// waited for an attempt share its failure.
func (c *Client) connection() (*h2conn, error) {
	if conn := c.h2.Load(); conn != nil && !conn.retired.Load() {
		return conn, nil
	}
	asked := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if conn := c.h2.Load(); conn != nil && !conn.retired.Load() {
		return conn, nil
	}
	if c.dialErr != nil && c.dialed.After(asked) {
		return nil, c.dialErr
	}
	conn, err := c.dialH2()
	c.h2.Store(conn)
	c.dialed, c.dialErr = time.Now(), err
	return conn, err
}

// encodeHeaders writes a call's headers. The encoder writes to memory, so it cannot fail.
func (c *Config) encodeHeaders(enc *hpack.Encoder, r *request.Record) {
	write := func(name, value string) { _ = enc.WriteField(hpack.HeaderField{Name: name, Value: value}) }
	write(":method", "POST")
	if c.Target.TLS {
		write(":scheme", "https")
	} else {
		write(":scheme", "http")
	}
	write(":path", r.Method)
	write(":authority", c.HostOf(r))
	write("content-type", "application/grpc")
	write("te", "trailers")
	c.eachHeader(r, func(h request.Header) bool {
		if IsBinary(h.Name) {
			h.Value = base64.RawStdEncoding.EncodeToString([]byte(h.Value))
		}
		write(strings.ToLower(h.Name), h.Value)
		return true
	})
}

// answerOf turns a finished call into an answer.
func (c *Client) answerOf(call *call, latency time.Duration) (request.Answer, error) {
	code, err := strconv.ParseUint(call.status, 10, 31)
	switch {
	case err == nil:
	case strings.HasPrefix(call.contentType, "application/grpc"):
		return request.Answer{}, errors.New("the answer ended with no gRPC status")
	case strings.HasPrefix(call.httpStatus, "5"), call.httpStatus == "429": // a proxy's
		return request.Answer{}, fmt.Errorf("HTTP %.3s came back in place of a gRPC answer", call.httpStatus)
	default:
		return request.Answer{}, c.wrongProtocol(fmt.Sprintf("it answered a gRPC call with HTTP %.3s and %.40q%s", call.httpStatus, call.contentType, chooseHint))
	}
	answer := request.Answer{By: request.Application, Status: int(code), Latency: latency, BodyRecorded: call.body.whole}
	if answer.Message, err = url.PathUnescape(call.message); err != nil {
		answer.Message = call.message
	}
	if !answer.BodyRecorded {
		return answer, nil
	}
	call.messages = call.messages[:0]
	for b, size := call.body.data, 0; len(b) > 0; {
		if len(b) < prefixSize || uint64(len(b)-prefixSize) < uint64(binary.BigEndian.Uint32(b[1:])) {
			return request.Answer{}, errors.New("the answer ended in the middle of a message")
		}
		end := prefixSize + int(binary.BigEndian.Uint32(b[1:]))
		message := b[prefixSize:end]
		if b[0] != 0 {
			if message, err = Decode(call.coding, message); err != nil {
				return request.Answer{}, err
			}
		}
		if size += len(message); size > MaxBody {
			answer.BodyRecorded = false
			return answer, nil
		}
		call.messages, b = append(call.messages, message), b[end:]
	}
	answer.Messages = call.messages
	return answer, nil
}
