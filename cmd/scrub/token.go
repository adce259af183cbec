package main

import (
	"crypto/rand"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/cmd/scrub/internal/render"
	"github.com/scrub/scrub/internal/auth"
)

func newTokenCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token NAME ROLES",
		Short: "Make a token, and print its line for a tokens file",
		Long: `Makes a random token and shows it once, on stderr. Stdout gets the line to add
to the servers' --tokens file, which holds only the token's hash. ROLES are any
of host, publish, query, capture and admin, between commas.`,
		Example: "  scrub token checkout host,publish >> tokens",
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		token := "scrub_" + rand.Text()
		line, err := auth.Line(args[0], args[1], token)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintln(a.stdout, line); err != nil {
			return err
		}
		a.notef("The token, which is stored nowhere: %s", token)
		return nil
	}
	return cmd
}

func newTokensCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tokens FILE",
		Short: "Check a tokens file, and list its names and roles",
	}
	format := addFormatFlag(cmd, formatTable)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		file, err := os.ReadFile(args[0])
		if err != nil {
			return err
		}
		tokens, err := auth.ParseTokens(file)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		listing := render.NewListing("name", "roles")
		for _, id := range tokens.Identities() {
			listing.Add(render.Text(id.Name), render.Text(id.Roles.String()))
		}
		return listing.Write(a.stdout, *format)
	}
	return cmd
}
