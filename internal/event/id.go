package event

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"math"
	"strconv"
	"sync/atomic"
)

// A Sender names one series of events: 26 characters of base32.
type Sender [26]byte

// NewSender returns a random Sender.
func NewSender() Sender { return DeriveSender(rand.Text()) }

// DeriveSender returns the Sender that parts determine, so that processes which
// are handed the same data give its events the same ids.
func DeriveSender(parts ...string) Sender {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return Sender(base32.StdEncoding.AppendEncode(nil, sum[:]))
}

// An ID tells an event from its repeats. Readers remember runs of counters, so
// a sender should count up from 0 without gaps.
type ID struct {
	Sender  Sender
	Counter uint64
}

// String returns the id as it appears in an envelope: SENDER-COUNTER.
func (id ID) String() string {
	var buf [len(id.Sender) + 21]byte
	return string(strconv.AppendUint(append(append(buf[:0], id.Sender[:]...), '-'), id.Counter, 10))
}

// ParseID is the inverse of [ID.String]. It reports false for any other text,
// such as an id of the sender's own choosing.
func ParseID[S string | []byte](s S) (id ID, ok bool) {
	const n = len(id.Sender)
	if len(s) < n+2 || s[n] != '-' || (s[n+1] == '0' && len(s) > n+2) {
		return ID{}, false
	}
	copy(id.Sender[:], s)
	var seen byte
	for _, c := range &id.Sender {
		seen |= notBase32[c]
	}
	for i := n + 1; i < len(s); i++ {
		d := uint64(s[i] - '0')
		if d > 9 || (i > n+19 && id.Counter > (math.MaxUint64-d)/10) {
			return ID{}, false
		}
		id.Counter = id.Counter*10 + d
	}
	return id, seen == 0
}

var notBase32 = func() (t [256]byte) {
	for c := range t {
		if (c < 'A' || c > 'Z') && (c < '2' || c > '7') {
			t[c] = 1
		}
	}
	return t
}()

// A Sequence hands out the ids of one new sender. It is safe for concurrent use.
type Sequence struct {
	sender Sender
	next   atomic.Uint64
}

// NewSequence starts a sequence under a random sender.
func NewSequence() *Sequence { return &Sequence{sender: NewSender()} }

// Next returns an id that has not been returned before.
func (s *Sequence) Next() ID { return ID{s.sender, s.next.Add(1) - 1} }
