package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// unsavedPatience bounds the look for unsaved work, since these commands are also how a stuck sandbox is got rid of.
const unsavedPatience = 10 * time.Second

// confirmLoss is [operation.confirm] for a command after which a sandbox's files are out of reach. With --yes too, it
// says what work is nowhere else.
func (op *operation) confirmLoss(ctx context.Context, client *starter.Client, name, warning string) error {
	if unsaved := describeUnsaved(ctx, client, name); unsaved != "" {
		op.stderr.Notices([]string{unsaved})
	}
	return op.confirm(ctx, client, name, warning)
}

func describeUnsaved(ctx context.Context, client *starter.Client, name string) string {
	ctx, cancel := context.WithTimeout(ctx, unsavedPatience)
	defer cancel()
	unsaved, err := client.Unsaved(ctx, name)
	switch code := sandbox.CodeOf(err); {
	case code == sandbox.CodeNotFound || code == sandbox.CodeInvalid || code == sandbox.CodeDenied:
		return "" // The command itself is about to say so.
	case ctx.Err() != nil:
		return "it is not known whether " + name + " has unsaved work, since that took too long to find out"
	case err != nil:
		return fmt.Sprintf("it is not known whether %s has unsaved work: %v", name, err)
	}

	var parts []string
	if unsaved.FileCount > 0 {
		parts = append(parts, changes.NameFirst(changes.AsPaths(unsaved.Files), unsaved.FileCount))
	}
	if len(unsaved.Branches) > 0 {
		parts = append(parts, "commits on "+changes.Name(changes.AsPaths(unsaved.Branches)))
	}
	if len(parts) == 0 {
		return ""
	}
	return name + " has work that was never pulled, applied or pushed: " + strings.Join(parts, "; ")
}
