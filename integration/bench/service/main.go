//go:build unix

// Command service measures the CPU that Scrub takes from a busy service: a real gRPC server at 10,000
// calls a second under ten queries, and a host at full load under one costly query.
package main

import (
	"flag"
	"log"

	"github.com/scrub/scrub/integration/bench/rig"
	"github.com/scrub/scrub/internal/stack"
)

func main() {
	attach := flag.String("serve", "", "internal: be the measured service, attached to this control plane")
	flag.Parse()
	if err := run(*attach); err != nil {
		log.Fatal(err)
	}
}

func run(attach string) error {
	if attach != "" {
		return serve(attach)
	}
	r, err := rig.Start(stack.Config{})
	if err != nil {
		return err
	}
	defer r.Close()
	if err := tenQueries(r); err != nil {
		return err
	}
	return costlyQuery(r)
}
