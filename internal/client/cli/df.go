package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// maxUsersShown is how many of the sandboxes that use an install are named in its row.
const maxUsersShown = 3

func (a *app) df() *cobra.Command {
	return &cobra.Command{
		Use:   "df",
		Short: "Show the bucket's bytes by sandbox, and the cached installs",
		Long: "Show what fills the bucket. OWN is what removing a sandbox frees. SHARED is what it has in common\n" +
			"with its forks or its parent: a bucket that is a folder stores that once, and the total counts it once.\n\n" +
			"An install is the result of install.sh. New sandboxes get one that is current, and none is evicted\n" +
			"while a sandbox uses it. Containers, volumes and images are not in the bucket, and are not counted.",
		Example:           "  respawn df",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: withClient(func(ctx context.Context, client *starter.Client, _ []string) error {
			usage, err := client.DiskUsage(ctx)
			if err != nil {
				return err
			}
			return show(a, usage, func() { a.printDiskUsage(usage) })
		}),
	}
}

func (a *app) printDiskUsage(usage sandbox.DiskUsage) {
	if len(usage.Sandboxes) > 0 {
		a.printTable(sandboxUsageRows(usage.Sandboxes))
		a.stdout.Printf("\n")
	}
	if len(usage.Installs) > 0 {
		a.printInstalls(usage.Installs)
		a.stdout.Printf("\n")
	}
	a.printTable(usageSummaryRows(usage))
}

func sandboxUsageRows(sandboxes []sandbox.Footprint) [][]string {
	rows := [][]string{{"SANDBOX", "SIZE", "OWN", "SHARED"}}
	for _, box := range sandboxes {
		rows = append(rows, []string{box.Name, sizeText(box.Bytes), sizeText(box.OwnBytes), sizeText(box.SharedBytes)})
	}
	return rows
}

func (a *app) printInstalls(installs []sandbox.CachedInstall) {
	rows := [][]string{{"INSTALL", "SIZE", "MADE", "FOR", "STATE", "USED BY"}}
	for _, install := range installs {
		rows = append(rows, []string{
			shortInstallID(install.ID),
			sizeText(install.Bytes),
			ago(install.CreatedAt),
			cmp.Or(install.MadeFor, "-"),
			string(install.State),
			describeUsers(install.UsedBy),
		})
	}
	a.printTable(rows)
	for _, install := range installs {
		if install.Reason != "" {
			line := fmt.Sprintf("%s is %s: %s", shortInstallID(install.ID), install.State, install.Reason)
			a.stdout.Printf("%s\n", display.SafeLine(line))
		}
	}
}

// shortInstallID cuts the key in an id short, and keeps the time that tells apart the installs with one key.
func shortInstallID(id string) string {
	key, begun, _ := strings.Cut(id, "-")
	return fmt.Sprintf("%.8s-%s", key, begun)
}

func describeUsers(names []string) string {
	if len(names) <= maxUsersShown {
		return cmp.Or(strings.Join(names, ", "), "-")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:maxUsersShown], ", "), len(names)-maxUsersShown)
}

func usageSummaryRows(usage sandbox.DiskUsage) [][]string {
	var own, installs int64
	for _, box := range usage.Sandboxes {
		own += box.OwnBytes
	}
	for _, install := range usage.Installs {
		installs += install.Bytes
	}
	return [][]string{
		{"Sandboxes' own:", sizeText(own)},
		{"Shared by forks:", sizeText(usage.SharedBytes)},
		{"Installs:", sizeText(installs)},
		{"Uploads:", sizeText(usage.UploadBytes)},
		{"Other:", sizeText(usage.OtherBytes)},
		{"Total:", sizeText(usage.TotalBytes)},
	}
}

func sizeText(bytes int64) string { return sandbox.Size(bytes).String() }
