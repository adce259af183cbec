package send

import (
	"bufio"
	"errors"
	"fmt"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// h2reader takes the server's frames to the calls of a connection.
type h2reader struct {
	*h2conn
	in      *bufio.Reader
	frames  *http2.Framer
	decoder *hpack.Decoder
	// The header block being read: its call, or nil if that has ended, and
	// whether it is the last thing in the answer.
	current *call
	last    bool
	// received counts the bytes that have not been granted again.
	received uint32
}

func newH2Reader(h *h2conn, in *bufio.Reader) *h2reader {
	r := &h2reader{h2conn: h, in: in, frames: http2.NewFramer(nil, in)}
	r.frames.SetReuseFrames()
	r.frames.SetMaxReadFrameSize(frameSize)
	r.decoder = hpack.NewDecoder(headerTableSize, func(f hpack.HeaderField) {
		if r.current != nil {
			r.current.set(f)
		}
	})
	r.decoder.SetMaxStringLength(MaxBody)
	return r
}

func (r *h2reader) run() error {
	for {
		if err := r.next(); err != nil {
			return err
		}
	}
}

// next handles one frame.
func (r *h2reader) next() error {
	frame, err := r.frames.ReadFrame()
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	call := r.calls[frame.Header().StreamID]
	switch f := frame.(type) {
	case *http2.HeadersFrame:
		r.last = f.StreamEnded()
		return r.headers(call, f.HeaderBlockFragment(), f.HeadersEnded())
	case *http2.ContinuationFrame:
		return r.headers(call, f.HeaderBlockFragment(), f.HeadersEnded())
	case *http2.DataFrame:
		r.data(call, f)
	case *http2.RSTStreamFrame:
		r.reset(call, f.ErrCode)
	case *http2.WindowUpdateFrame:
		if f.StreamID == 0 {
			r.window += int(f.Increment)
		} else if call != nil {
			call.window += int(f.Increment)
		}
		r.changed.Broadcast()
	case *http2.SettingsFrame:
		return r.settings(f)
	case *http2.PingFrame:
		if !f.IsAck() {
			_ = r.framer.WritePing(true, f.Data)
			r.wake()
		}
	case *http2.GoAwayFrame:
		r.goAway(f.LastStreamID)
	case *http2.PushPromiseFrame:
		return errors.New("the server pushed, though told not to")
	}
	return nil
}

// headers decodes part of a header block. Even that of a call that has ended
// is decoded, as later blocks may refer to it.
func (r *h2reader) headers(call *call, fragment []byte, complete bool) error {
	r.current = call
	if _, err := r.decoder.Write(fragment); err != nil || !complete {
		return err
	}
	if err := r.decoder.Close(); err != nil {
		return err
	}
	if r.last && call != nil {
		r.end(call)
	}
	return nil
}

func (r *h2reader) data(call *call, f *http2.DataFrame) {
	if r.received += f.Length; r.received > receiveWindow/2 {
		_ = r.framer.WriteWindowUpdate(0, r.received)
		r.received = 0
		r.wake()
	}
	if call == nil {
		return
	}
	if call.received += f.Length; call.received > receiveWindow/2 {
		_ = r.framer.WriteWindowUpdate(call.id, call.received)
		call.received = 0
		r.wake()
	}
	_, _ = call.body.Write(f.Data())
	if f.StreamEnded() {
		r.end(call)
	}
}

// end takes the end of an answer, which may come before the request's.
func (r *h2reader) end(call *call) {
	if call.sentAll {
		r.finish(call, nil)
	} else {
		r.abandon(call, nil)
	}
}

func (r *h2reader) reset(call *call, code http2.ErrCode) {
	switch {
	case call == nil:
	case code == http2.ErrCodeRefusedStream:
		r.finish(call, errUnprocessed)
	default:
		r.finish(call, fmt.Errorf("the server reset the call with %s", code))
	}
}

func (r *h2reader) settings(f *http2.SettingsFrame) error {
	if f.IsAck() {
		return nil
	}
	err := f.ForeachSetting(func(s http2.Setting) error {
		switch s.ID {
		case http2.SettingMaxConcurrentStreams:
			r.maxCalls = int(min(s.Val, maxStreamID))
		case http2.SettingHeaderTableSize:
			r.encoder.SetMaxDynamicTableSize(s.Val)
		case http2.SettingInitialWindowSize:
			for _, call := range r.calls {
				call.window += int(s.Val) - r.callWindow
			}
			r.callWindow = int(s.Val)
		}
		return s.Valid()
	})
	_ = r.framer.WriteSettingsAck()
	r.wake()
	r.changed.Broadcast()
	return err
}

// goAway lets the calls that the server has begun run to their end, and sends
// the others back to be made on a new connection.
func (r *h2reader) goAway(lastID uint32) {
	r.retired.Store(true)
	for id, call := range r.calls {
		if id > lastID {
			r.finish(call, errUnprocessed)
		}
	}
	r.changed.Broadcast()
}
