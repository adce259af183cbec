package archive

import (
	"math"
	"sync"

	"github.com/scrub/scrub/internal/event"
)

// seen is the set of ids read so far. It holds each sender's counters as a tree
// of 64-bit words, in which a word that fills up becomes one bit of its parent.
// So an unbroken run of any length takes a few words, whatever order it is read
// in, and scattered counters take no more than a word for each 64 handed out.
type seen struct {
	mu      sync.Mutex
	senders map[event.Sender]uint32
	words   map[wordKey]uint64
	height  uint32 // the highest level in words
}

type wordKey struct {
	sender, level uint32
	index         uint64
}

func (k wordKey) parent() (wordKey, uint64) {
	return wordKey{k.sender, k.level + 1, k.index / 64}, 1 << (k.index % 64)
}

func newSeen() *seen {
	return &seen{senders: map[event.Sender]uint32{}, words: map[wordKey]uint64{}}
}

// add puts ids in the set, and sets repeat[i] to whether ids[i] was there
// already. Ids with a zero sender are passed over.
func (s *seen) add(ids []event.ID, repeat []bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(repeat)
	for i := 0; i < len(ids); {
		first := &ids[i]
		if first.Sender[0] == 0 {
			i++
			continue
		}
		// Neighbours mostly share a word, which is then looked up once.
		k := wordKey{sender: s.number(first.Sender), index: first.Counter / 64}
		before := s.load(k)
		word := before
		for ; i < len(ids) && ids[i].Counter/64 == k.index && ids[i].Sender == first.Sender; i++ {
			bit := uint64(1) << (ids[i].Counter % 64)
			repeat[i] = word&bit != 0
			word |= bit
		}
		if word != before {
			s.store(k, word)
		}
	}
}

func (s *seen) number(sender event.Sender) uint32 {
	n, ok := s.senders[sender]
	if !ok {
		n = uint32(len(s.senders))
		s.senders[sender] = n
	}
	return n
}

func (s *seen) load(k wordKey) uint64 {
	if word, ok := s.words[k]; ok || k.level >= s.height {
		return word
	}
	if parent, bit := k.parent(); s.load(parent)&bit != 0 {
		return math.MaxUint64
	}
	return 0
}

func (s *seen) store(k wordKey, word uint64) {
	for word == math.MaxUint64 {
		delete(s.words, k)
		var bit uint64
		k, bit = k.parent()
		word = s.words[k] | bit
	}
	s.words[k] = word
	s.height = max(s.height, k.level)
}
