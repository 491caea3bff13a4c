package service

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/respawn/respawn/internal/agents/portable"
	"github.com/respawn/respawn/internal/agents/sessionlog"
	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// Export is a conversation's session as the bucket has it.
type Export struct {
	// Notices say which turns it lacks.
	Notices []string

	box  store.Box
	blob records.SessionBlob
}

// Export finds the session of a conversation. It touches no container.
func (s *Service) Export(ctx context.Context, ref sandbox.Ref) (Export, error) {
	t, err := s.findThread(ctx, ref)
	if err != nil {
		return Export{}, err
	}
	c := t.conversation
	agent, _ := c.AgentAndModel(t.record.Settings.Spec)
	switch {
	case !portable.CanMove(agent.Name):
		return Export{}, sandbox.CodeInvalid.Errorf(
			"%s runs %s, and only sessions of claude and codex can be exported; see: respawn log %[1]s", ref, agent)
	case c.Turns == 0:
		return Export{}, sandbox.CodeNotFound.Errorf("%s has no turns yet", ref)
	case c.Session.ID == "" || c.Session.Agent != agent.String():
		return Export{}, sandbox.CodeNotFound.Errorf(
			"%s has no session of %s's own yet, only a transcript; its next prompt makes one", ref, agent)
	}
	return Export{Notices: missingTurns(c), box: t.box, blob: c.Session}, nil
}

func missingTurns(c records.Conversation) []string {
	var notices []string
	if cleared := c.Session.ClearedAt; cleared > 0 {
		notices = append(notices, fmt.Sprintf(
			"the session starts after turn %d, when the agent was told to forget", cleared))
	}
	if known := c.Session.Turn; known < c.Turns {
		notices = append(notices, fmt.Sprintf(
			"the session has %d of the %d turns; the next prompt tells the agent the rest", known, c.Turns))
	}
	if c.Sent != nil {
		notices = append(notices, fmt.Sprintf("the session lacks turn %d, which is under way", c.Turns+1))
	}
	return notices
}

// WriteBundle writes the session file and its side files, and none of the agent's memory or plans.
func (e Export) WriteBundle(ctx context.Context, w io.Writer) error {
	// A damaged blob is found first, while the answer can still be an error.
	if _, err := e.box.Verify(ctx, store.Sessions, e.blob.Layers); err != nil {
		return fmt.Errorf("the session blob cannot be read: %w", err)
	}
	bundle := tar.NewWriter(w)
	sessionFiles := 0
	open := e.box.SessionOpener(ctx)
	err := checkpoint.EachEntry(open, e.blob.Layers, func(entry *tar.Header, content io.Reader) error {
		name := e.bundledName(entry.Name)
		if name == "" || entry.Typeflag != tar.TypeReg {
			return nil
		}
		if name == portable.BundledFile {
			sessionFiles++
		}
		return portable.AddEntry(bundle, name, entry.Size, content)
	})
	if err != nil {
		return err
	}
	if sessionFiles != 1 {
		return sandbox.CodeFailed.Errorf(
			"the agent keeps this session in %d files, and only one that is in a single file can be exported", sessionFiles)
	}
	return bundle.Close()
}

// bundledName returns the name in the bundle of a file in the agent's state folder, or "" if that stays behind.
func (e Export) bundledName(name string) string {
	pattern := sessionlog.Pattern(sandbox.AgentName(e.blob.Agent))
	if doublestar.MatchUnvalidated(pattern, name) && strings.Contains(path.Base(name), e.blob.ID) {
		return portable.BundledFile
	}
	if _, side, _ := strings.Cut(name, "/"+e.blob.ID+"/"); portable.IsSideFile(side) {
		return path.Join(portable.BundledFolder, side)
	}
	return ""
}
