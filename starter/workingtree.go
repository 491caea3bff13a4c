package starter

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/client/worktree"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// ChangeKind says what becomes of a file.
type ChangeKind string

// The kinds of change to a file.
const (
	FileAdded    ChangeKind = "added"
	FileModified ChangeKind = "modified"
	FileDeleted  ChangeKind = "deleted"
)

// FileChange is a file that an apply or a sync changes.
type FileChange struct {
	Path   string     `json:"path"`
	Change ChangeKind `json:"change"`
}

func fileChangesOf(edits []changes.Change) []FileChange {
	files := make([]FileChange, len(edits))
	for i, edit := range edits {
		files[i] = FileChange{Path: string(edit.Path), Change: FileModified}
		if !edit.From.Exists() {
			files[i].Change = FileAdded
		} else if !edit.To.Exists() {
			files[i].Change = FileDeleted
		}
	}
	return files
}

// exchange is a working tree, a sandbox, and the contents that go between them.
type exchange struct {
	client *Client
	name   string
	tree   *worktree.Tree
	blobs  changes.Blobs
}

// openExchange takes a folder, or "" to find it from the working directory. The caller must close the result.
func (c *Client) openExchange(ctx context.Context, name, dir string) (exchange, error) {
	box, err := c.Status(ctx, name)
	if err != nil {
		return exchange{}, err
	}
	return c.newExchange(ctx, box.Name, box.Spec, dir)
}

func (c *Client) newExchange(ctx context.Context, name string, spec sandbox.Spec, dir string) (exchange, error) {
	tree, err := worktree.Open(ctx, dir, spec)
	if err != nil {
		return exchange{}, err
	}
	blobs, err := changes.NewBlobs()
	if err != nil {
		tree.Close()
		return exchange{}, err
	}
	return exchange{client: c, name: name, tree: tree, blobs: blobs}, nil
}

func (x exchange) close() {
	x.tree.Close()
	x.blobs.Close()
}

func workingTreePath(name, treeID string) string {
	return api.SandboxPath(name) + "/working-trees/" + treeID
}

// compare makes a request whose answer is a comparison. If it learns that the working tree has merged a pull, it moves
// the base there, and asks again.
func (x exchange) compare(ctx context.Context, method, path string, body []byte) (api.Comparison, error) {
	ask := func() (api.Comparison, error) {
		return x.readComparison(ctx, httpRequest{method: method, path: path, body: bytes.NewReader(body)})
	}
	comparison, err := ask()
	merged := x.tree.FirstMerged(ctx, comparison.Pulled)
	if err != nil || merged == "" {
		return comparison, err
	}
	if err := x.tree.KeepID(); err != nil {
		return comparison, err
	}
	if err := x.client.mark(ctx, x.name, x.tree.ID(), "merged", url.Values{"commit": {string(merged)}}); err != nil {
		return comparison, err
	}
	return ask()
}

// readComparison also stores the contents that come with it.
func (x exchange) readComparison(ctx context.Context, request httpRequest) (api.Comparison, error) {
	ctx, cancel := x.client.whileWorkerAnswers(ctx)
	defer cancel()
	answer, err := x.client.open(ctx, request)
	if err != nil {
		return api.Comparison{}, err
	}
	defer answer.Close()
	body := bufio.NewReader(answer)
	comparison, err := guestapi.ReadLine[api.Comparison](body, guestapi.MaxListingBytes)
	if err != nil {
		return comparison, err
	}
	if err := x.blobs.Receive(body, comparison.Contents()); err != nil {
		return comparison, err
	}
	_, err = io.Copy(io.Discard, body) // A failure of the worker's comes at the end.
	return comparison, err
}

// mark moves a working tree's base, by the route "applied" or "merged".
func (c *Client) mark(ctx context.Context, name, treeID, route string, query url.Values) error {
	path := workingTreePath(name, treeID) + "/" + route
	_, err := call[struct{}](ctx, c, httpRequest{method: http.MethodPost, path: path, query: query})
	return err
}

// Unsaved is the work in a sandbox that was never pulled, applied or pushed.
type Unsaved struct {
	// Files has the first 100 of FileCount.
	Files     []string `json:"files"`
	FileCount int      `json:"file_count"`
	// Branches has those, other than the one that is checked out, with commits that are nowhere else.
	Branches []string `json:"branches"`
}

// Unsaved returns the work that would be lost with a sandbox. It wakes nothing.
func (c *Client) Unsaved(ctx context.Context, name string) (Unsaved, error) {
	if err := sandbox.ValidateName(name); err != nil {
		return Unsaved{}, err
	}
	return get[Unsaved](ctx, c, api.SandboxPath(name)+"/unsaved", nil)
}
