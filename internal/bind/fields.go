package bind

import (
	"strings"

	"github.com/scrub/scrub/internal/schema"
)

// field is a column of a struct or a message. at is how Go or protobuf finds it.
type field[F any] struct {
	name   string
	secret bool
	// url is set if the field's text is taken to be a URL, whose parameters may be secret.
	url bool
	at  F
}

// fields are the columns of one struct or message, in order.
type fields[F any] struct {
	list   []*field[F]
	byName map[string]*field[F] // in lower case
}

// add adds a field, unless one has that name already.
func (fs *fields[F]) add(name string, secret bool, at F) {
	if fs.find(name) != nil {
		return
	}
	if fs.byName == nil {
		fs.byName = map[string]*field[F]{}
	}
	f := &field[F]{name: name, secret: secret, url: schema.HoldsURL(name), at: at}
	fs.list, fs.byName[strings.ToLower(name)] = append(fs.list, f), f
}

func (fs *fields[F]) find(name string) *field[F] {
	if f, ok := fs.byName[name]; ok {
		return f
	}
	return fs.byName[strings.ToLower(name)]
}
