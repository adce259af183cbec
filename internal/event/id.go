package event

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"math"
	"slices"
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
	return string(id.append(buf[:0]))
}

func (id *ID) append(b []byte) []byte {
	return strconv.AppendUint(append(append(b, id.Sender[:]...), '-'), id.Counter, 10)
}

// Parse is the inverse of [ID.String]. For any other text, such as an id of the
// sender's own choosing, it reports false and leaves the zero ID. It is quickest
// if id already has the text's sender.
func (id *ID) Parse(text []byte) bool {
	const n = len(id.Sender)
	ok := len(text) >= n+2 && text[n] == '-' && (text[n+1] != '0' || len(text) == n+2)
	if ok && (id.Sender[0] == 0 || string(id.Sender[:]) != string(text[:n])) {
		id.Sender = Sender(text)
		ok = !slices.ContainsFunc(text[:n], func(c byte) bool { return !base32Digits[c] })
	}
	var counter uint64
	for i := n + 1; ok && i < len(text); i++ {
		d := uint64(text[i] - '0')
		ok = d <= 9 && (i <= n+19 || counter <= (math.MaxUint64-d)/10)
		counter = counter*10 + d
	}
	if id.Counter = counter; !ok {
		*id = ID{}
	}
	return ok
}

var base32Digits = func() (t [256]bool) {
	for c := range t {
		t[c] = 'A' <= c && c <= 'Z' || '2' <= c && c <= '7'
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
