package scripted

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/uuid"

	"github.com/respawn/respawn/internal/agents/acp"
)

// entry is one line of a session file.
type entry struct {
	Session string         `json:"session"`
	Kind    acp.UpdateKind `json:"kind"`
	Text    string         `json:"text"`
	// Image is in base64, as real agents keep one.
	Image string `json:"image,omitempty"`
}

func (a *agent) newSession(_ context.Context, _ *acp.Conn, in acp.SessionParams) (acp.SessionResult, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.switchSession(uuid.NewString(), in.CWD)
	return acp.SessionResult{SessionID: a.sessionID}, nil
}

func (a *agent) loadSession(ctx context.Context, conn *acp.Conn, in acp.SessionParams) (acp.Empty, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.switchSession(in.SessionID, in.CWD)
	data, err := os.ReadFile(a.sessionFile())
	if err != nil {
		return acp.Empty{}, acp.NotFound(in.SessionID)
	}
	for line := range bytes.Lines(data) {
		var stored entry
		if err := json.Unmarshal(line, &stored); err != nil {
			return acp.Empty{}, fmt.Errorf("the session file is damaged: %w", err)
		}
		a.history = append(a.history, stored)
		if err := conn.Update(ctx, a.sessionID, acp.TextUpdate(stored.Kind, stored.Text)); err != nil {
			return acp.Empty{}, err
		}
	}
	return acp.Empty{}, nil
}

// switchSession needs its caller to hold mu.
func (a *agent) switchSession(id, cwd string) {
	a.sessionID = id
	a.cwd = cwd
	a.history = nil
}

func (a *agent) sessionFile() string {
	return filepath.Join(a.home, "sessions", filepath.Base(a.sessionID)+".jsonl")
}

// addToSession needs its caller to hold mu.
func (a *agent) addToSession(added entry) error {
	added.Session = a.sessionID
	a.history = append(a.history, added)
	if err := os.MkdirAll(filepath.Dir(a.sessionFile()), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(a.sessionFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	writeErr := json.NewEncoder(file).Encode(added)
	closeErr := file.Close()
	return errors.Join(writeErr, closeErr)
}
