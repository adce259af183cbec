package main

import "github.com/spf13/cobra"

// eventFlags are the ways in and out that a collector has only if it is asked.
type eventFlags struct{ fluent, amqp string }

func (f *eventFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.fluent, "fluent", "", "take events from Fluent loggers at this `host:port`, such as 127.0.0.1:24224")
	cmd.Flags().StringVar(&f.amqp, "amqp", "", "publish events to the topic exchange scrub.events of the broker at this amqp:// or amqps:// `URL`")
}
