//go:build !linux && !darwin

package shm

func folder() (string, error)             { return "", ErrUnsupported }
func attach(string, int) (*region, error) { return nil, ErrUnsupported }
func peek(string) (*region, error)        { return nil, ErrUnsupported }
func sweep(string) bool                   { return false }
func (*region) close()                    {}
