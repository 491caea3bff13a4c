package scripted

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/google/uuid"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/sandbox"
)

// act carries out one line of a prompt, and returns its answer, or "" if it has none. The caller holds mu.
func (a *agent) act(ctx context.Context, conn *acp.Conn, line string) (string, error) {
	lower := strings.ToLower(line)
	switch {
	case strings.HasPrefix(line, "!"):
		return a.runTool(ctx, conn, strings.TrimSpace(line[1:]))
	case strings.HasPrefix(line, "&"):
		go a.runJob(context.WithoutCancel(ctx), conn, a.cwd, strings.TrimSpace(line[1:]))
		return "", nil
	case strings.Contains(lower, "codeword") && strings.Contains(lower, "?"):
		return a.listCodewords("I remember ", ", "), nil
	case strings.HasPrefix(lower, "summarize"):
		return a.listCodewords("The user gave codeword ", ", codeword "), nil
	case strings.Contains(lower, "model?"):
		return a.model, nil
	case strings.Contains(lower, "images?"):
		return a.listImages()
	default:
		return "", nil
	}
}

var codeword = regexp.MustCompile(`[Cc]odeword(?: is)?:? ([A-Z][A-Z0-9-]*)\b`)

// listCodewords returns a sentence with every codeword of the session.
func (a *agent) listCodewords(opening, separator string) string {
	var words []string
	for _, earlier := range a.history {
		for _, match := range codeword.FindAllStringSubmatch(earlier.Text, -1) {
			if word := match[1]; !slices.Contains(words, word) {
				words = append(words, word)
			}
		}
	}
	if len(words) == 0 {
		return "I know of none."
	}
	return opening + strings.Join(words, separator) + "."
}

// listImages returns a sentence with the start of the SHA-256 of each image of the session.
func (a *agent) listImages() (string, error) {
	var checksums []string
	for _, earlier := range a.history {
		if earlier.Image == "" {
			continue
		}
		image, err := base64.StdEncoding.DecodeString(earlier.Image)
		if err != nil {
			return "", fmt.Errorf("an image of the session is damaged: %w", err)
		}
		checksums = append(checksums, fmt.Sprintf("%.6x", sha256.Sum256(image)))
	}
	if len(checksums) == 0 {
		return "I have seen none.", nil
	}
	return "I have seen " + strings.Join(checksums, ", ") + ".", nil
}

// runTool releases mu while the command runs, so that the turn can be steered and cancelled.
func (a *agent) runTool(ctx context.Context, conn *acp.Conn, command string) (string, error) {
	call := sandbox.ToolCall{ID: uuid.NewString(), Title: command, Kind: "execute", Status: sandbox.InProgress}
	if err := conn.Update(ctx, a.sessionID, acp.ToolCallUpdate(acp.ToolCall, call)); err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	cmd.Dir = a.cwd
	cmd.WaitDelay = 100 * time.Millisecond // a background process keeps the pipe open

	a.mu.Unlock()
	output, err := cmd.CombinedOutput()
	a.mu.Lock()

	result := sandbox.ToolCall{ID: call.ID, Status: sandbox.Completed, Output: string(output)}
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		result.Status = sandbox.Failed
		result.Output += err.Error()
	}
	err = conn.Update(ctx, a.sessionID, acp.ToolCallUpdate(acp.ToolUpdate, result))
	return strings.TrimSpace(result.Output), err
}

// runJob runs a command in a Unix session of its own, as real agents run their tools.
func (a *agent) runJob(ctx context.Context, conn *acp.Conn, dir, command string) {
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	cmd.Dir = dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	output, _ := cmd.CombinedOutput() // the output says how it went
	a.mu.Lock()
	defer a.mu.Unlock()
	_ = a.say(ctx, conn, "The job has ended: "+strings.TrimSpace(string(output))) // no call waits for an error
}
