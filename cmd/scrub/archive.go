package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	"github.com/scrub/scrub/internal/textout"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// addArchiveFlag gives cmd --archive, and the server flags that its default
// depends on. The function returned gives the archive's location.
func (a *app) addArchiveFlag(cmd *cobra.Command) func() (string, error) {
	a.addServerFlags(cmd)
	location := cmd.Flags().String("archive", "",
		"the archive's folder or s3:// `location` (default: that of the servers at --addr, or else of scrub dev)")
	return func() (string, error) {
		if *location != "" {
			return *location, nil
		}
		if a.server.addr == "" {
			dir, err := defaultDataDir()
			return filepath.Join(dir, "archive"), err
		}
		client, err := a.connect(cmd.Context())
		if err != nil {
			return "", err
		}
		defer client.Close()
		return fleetArchive(cmd.Context(), client)
	}
}

// fleetArchive asks the control plane where its collectors keep their archive.
func fleetArchive(ctx context.Context, client *control.Client) (string, error) {
	response, err := client.ListCollectors(ctx, &scrubv1.ListCollectorsRequest{})
	if err != nil {
		return "", err
	}
	var roots []string
	for _, c := range response.GetCollectors() {
		if root := strings.TrimSuffix(c.GetArchive(), "/"); root != "" && !slices.Contains(roots, root) {
			roots = append(roots, root)
		}
	}
	switch slices.Sort(roots); len(roots) {
	case 0:
		return "", errors.New("no collector is running to say where the archive is: give it with --archive")
	case 1:
		return roots[0], nil
	}
	return "", fmt.Errorf("the collectors write to different archives (%s): choose one with --archive, and give them all the same",
		textout.Safe(strings.Join(roots, ", ")))
}
