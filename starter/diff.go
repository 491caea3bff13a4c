package starter

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"strconv"

	"github.com/respawn/respawn/sandbox"
)

// DiffOptions says what [Client.Diff] shows. It may have one of Turn, Turns, Total and To.
type DiffOptions struct {
	// Turn is by default the last.
	Turn int
	// All shows the files that git ignores and those of linked worktrees, which are otherwise only counted.
	All bool
	// Turns goes from before the first of them to after the last.
	Turns sandbox.Range
	// Total goes from the upload or clone to the sandbox's latest files.
	Total bool
	// To goes from the sandbox's latest files to those of another.
	To sandbox.Ref
}

func (o DiffOptions) query() url.Values {
	query := url.Values{"turn": {strconv.Itoa(o.Turn)}, "all": {strconv.FormatBool(o.All)}}
	if o.Turns != (sandbox.Range{}) {
		query.Set("turns", fmt.Sprintf("%d-%d", o.Turns.First, o.Turns.Last))
	}
	if o.Total {
		query.Set("total", "true")
	}
	if o.To != (sandbox.Ref{}) {
		query.Set("to", o.To.String())
	}
	return query
}

// Diff writes what changed in the project folder, as a patch that git apply takes.
func (c *Client) Diff(ctx context.Context, w io.Writer, ref sandbox.Ref, o DiffOptions) error {
	return c.download(ctx, w, conversationPath(ref)+"/diff", o.query())
}

// DiffStat counts what [Client.Diff] would write.
func (c *Client) DiffStat(ctx context.Context, ref sandbox.Ref, o DiffOptions) (sandbox.DiffStat, error) {
	return get[sandbox.DiffStat](ctx, c, conversationPath(ref)+"/diff-stat", o.query())
}
