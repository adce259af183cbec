package shm

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/scrub/scrub/internal/metric"
)

const (
	boardPrefix     = "board1-" // The digit is the version of the layout.
	refreshInterval = 100 * time.Millisecond
)

// The words of a board. A header in JSON follows the values.
const (
	headerBytesWord = iota // written last, so it is zero until the board can be read
	countWord
	updatedWord
	firstValueWord
)

// Process says whose a board is.
type Process struct {
	// Command is such as "collector", and Subject such as its address.
	Command, Subject string
	Version          string
	// Publish fills in the rest.
	ID      string
	PID     int
	Started time.Time
	Names   []string
}

// Publish shows a process's metrics to Inspect until stop is called. The metrics are copied ten times a
// second, so counting costs their owner nothing extra.
func Publish(p Process, metrics []metric.Metric) (stop func(), err error) {
	if _, _, err := Inspect(); err != nil { // It sweeps up, in case nobody else ever does.
		return nil, err
	}
	p.ID, p.PID, p.Started = rand.Text(), os.Getpid(), time.Now()
	for _, m := range metrics {
		p.Names = append(p.Names, m.Name)
	}
	header, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	headerAt := (firstValueWord + len(metrics)) * wordBytes
	board, err := attach(boardPrefix+p.ID, headerAt+len(header))
	if err != nil {
		return nil, err
	}
	refresh := func() {
		for i, m := range metrics {
			board.word(firstValueWord + i).Store(m.Read())
		}
		board.word(updatedWord).Store(time.Now().UnixNano())
	}
	refresh()
	copy(board.memory[headerAt:], header)
	board.word(countWord).Store(int64(len(metrics)))
	board.word(headerBytesWord).Store(int64(len(header)))

	ctx, cancel := context.WithCancel(context.Background())
	var refreshing sync.WaitGroup
	refreshing.Go(func() {
		for ; ctx.Err() == nil; sleep(ctx, refreshInterval) {
			refresh()
		}
	})
	return sync.OnceFunc(func() { cancel(); refreshing.Wait(); board.close() }), nil
}

// Board is what a process last showed. Values go with Names.
type Board struct {
	Process
	Updated time.Time
	Values  []int64
}

// Inspect returns the boards of the living processes, oldest first. It removes what dead ones have
// left, and says how many of those there were.
func Inspect() (boards []Board, dead int, err error) {
	dir, err := folder()
	if err != nil {
		return nil, 0, err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		path, isBoard := filepath.Join(dir, entry.Name()), strings.HasPrefix(entry.Name(), boardPrefix)
		switch {
		case strings.HasPrefix(entry.Name(), ratePrefix):
			sweep(path)
		case isBoard && sweep(path):
			dead++
		case isBoard:
			if board, ok := readBoard(path); ok {
				boards = append(boards, board)
			}
		}
	}
	slices.SortFunc(boards, func(a, b Board) int { return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.PID, b.PID)) })
	return boards, dead, err
}

// readBoard reports false for a board that is just being made or removed.
func readBoard(path string) (b Board, ok bool) {
	r, err := peek(path)
	if err != nil {
		return b, false
	}
	defer r.close()
	size := int64(len(r.memory))
	if size < firstValueWord*wordBytes {
		return b, false
	}
	headerBytes, count := r.word(headerBytesWord).Load(), r.word(countWord).Load()
	headerAt := (firstValueWord + count) * wordBytes
	if count < 0 || count > size || headerBytes <= 0 || headerBytes > size-headerAt ||
		json.Unmarshal(r.memory[headerAt:][:headerBytes], &b.Process) != nil || int64(len(b.Names)) != count {
		return b, false
	}
	b.Updated = time.Unix(0, r.word(updatedWord).Load())
	for i := range b.Names {
		b.Values = append(b.Values, r.word(firstValueWord+i).Load())
	}
	return b, true
}
