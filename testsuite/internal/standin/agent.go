package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/respawn/respawn/internal/acp"
	"github.com/respawn/respawn/internal/agents/scripted"
)

// awkwardAgent is the scripted agent, with one fault put in front of it. A prompt of "say N" gets a
// message of N bytes first, and "think" a thought and a plan.
func awkwardAgent(fault string) {
	requests, forward := io.Pipe()
	go scripted.Run(context.Background(), requests, os.Stdout)
	for lines := bufio.NewReader(os.Stdin); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		var r request
		if json.Unmarshal(line, &r) != nil || !r.intercept(fault) {
			_, _ = forward.Write(line)
		}
	}
}

type request struct {
	ID     json.RawMessage
	Method string
	Params acp.PromptParams
}

func (r request) update(update string) {
	fmt.Printf(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":%q,"update":%s}}`+"\n", r.Params.SessionID, update)
}

func (r request) say(kind acp.UpdateKind, text string) {
	r.update(fmt.Sprintf(`{"sessionUpdate":%q,"content":{"type":"text","text":%q}}`, kind, text))
}

func (r request) reply(outcome string) bool {
	fmt.Printf(`{"jsonrpc":"2.0","id":%s,%s}`+"\n", r.ID, outcome)
	return true
}

// intercept reports whether the request has been dealt with.
func (r request) intercept(fault string) bool {
	switch {
	case r.Method == acp.MethodLoad:
		return r.load(fault)
	case r.Method == acp.MethodSteer && fault == "no-steering":
		return r.reply(`"error":{"code":-32601,"message":"method not found"}`)
	case r.Method == acp.MethodPrompt:
		text := r.Params.Prompt[len(r.Params.Prompt)-1].Text
		if size, err := strconv.Atoi(strings.TrimPrefix(text, "say ")); err == nil {
			r.say(acp.AgentMessage, strings.Repeat("x", size))
		}
		if text == "think" {
			r.say(acp.AgentThought, "weighing it up")
			r.update(`{"sessionUpdate":"plan","entries":[{"content":"read the code","status":"completed","priority":"high"}]}`)
		}
	}
	return false
}

func (r request) load(fault string) bool {
	switch fault {
	case "not-found":
		return r.reply(`"error":{"code":-32002,"message":"Resource not found"}`)
	case "damage":
		_ = os.WriteFile(filepath.Join(os.Getenv("SCRIPTED_HOME"), "sessions", r.Params.SessionID+".jsonl"), []byte("garbage"), 0o600)
		fallthrough
	case "internal":
		return r.reply(`"error":{"code":-32603,"message":"Internal error"}`)
	case "exit":
		os.Exit(3)
	case "hang":
		return true
	case "empty":
		return r.reply(`"result":{}`)
	case "flood":
		for range 50_000 {
			r.say(acp.AgentMessage, "a replayed piece")
		}
	}
	return false
}
