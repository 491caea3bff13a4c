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

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/internal/guest/scripted"
)

// awkwardAgent is the scripted agent, with one fault put in front of it. A prompt of "say N" gets a
// message of N bytes first, "think" a thought and a plan, and "edit" a diff and a command of its own.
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
	// Result is set if the line is the answer to a request of the agent's.
	Result acp.PermissionResult
}

func (r request) update(update string) {
	const notification = `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":%q,"update":%s}}`
	fmt.Printf(notification+"\n", r.Params.SessionID, update)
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
	case fault == "asks":
		return r.askPermission()
	case r.Method == acp.MethodInitialize && fault == "no-images":
		return r.reply(`"result":{"protocolVersion":1,"agentCapabilities":{}}`)
	case r.Method == acp.MethodLoad:
		return r.load(fault)
	case r.Method == acp.MethodSteer && fault == "no-steering":
		return r.reply(`"error":{"code":-32601,"message":"method not found"}`)
	case r.Method == acp.MethodPrompt && r.failAsModel():
		return true
	case r.Method == acp.MethodPrompt:
		text := r.Params.Prompt[len(r.Params.Prompt)-1].Text
		if size, err := strconv.Atoi(strings.TrimPrefix(text, "say ")); err == nil {
			r.say(acp.AgentMessage, strings.Repeat("x", size))
		}
		if text == "think" {
			r.say(acp.AgentThought, "weighing it up")
			r.update(`{"sessionUpdate":"plan","entries":[{"content":"read the code","status":"completed","priority":"high"}]}`)
		}
		if text == "edit" {
			r.update(`{"sessionUpdate":"available_commands_update","availableCommands":[{"name":"review"},{"name":"reset"}]}`)
			r.update(`{"sessionUpdate":"tool_call","toolCallId":"edit","title":"Edit","status":"completed",` +
				`"content":[{"type":"diff","path":"/workspace/project/main.go","oldText":"old","newText":"new"}]}`)
		}
	}
	return false
}

// askPermission asks when a prompt comes, and again when it is cancelled. Each answer goes to a file
// that is named after the occasion.
func (r request) askPermission() bool {
	const ask = `{"jsonrpc":"2.0","id":%q,"method":"session/request_permission",` +
		`"params":{"options":[{"optionId":"yes","kind":"allow_once"}]}}` + "\n"
	switch r.Method {
	case acp.MethodPrompt:
		fmt.Printf(ask, "at-prompt")
	case acp.MethodCancel:
		fmt.Printf(ask, "at-cancel")
		return true // the turn stays open for the answer
	case "":
		_ = os.WriteFile(strings.Trim(string(r.ID), `"`), []byte(r.Result.Outcome.Outcome), 0o600)
		return true
	}
	return false
}

// broken makes every prompt fail until the agent is started again.
var broken bool

// failAsModel fails one prompt if the file model-fault, beside the project folder, asks for that. It
// holds "broken", or a reason to stop with.
func (r request) failAsModel() bool {
	const file = "../model-fault"
	text, _ := os.ReadFile(file)
	_ = os.Remove(file)
	fault := strings.TrimSpace(string(text))
	broken = broken || fault == "broken"
	if broken {
		return r.reply(`"error":{"code":-32603,"message":"the model is down"}`)
	}
	return fault != "" && r.reply(fmt.Sprintf(`"result":{"stopReason":%q}`, fault))
}

func (r request) load(fault string) bool {
	switch fault {
	case "not-found":
		return r.reply(`"error":{"code":-32002,"message":"Resource not found"}`)
	case "damage":
		sessionFile := filepath.Join(os.Getenv("SCRIPTED_HOME"), "sessions", r.Params.SessionID+".jsonl")
		_ = os.WriteFile(sessionFile, []byte("garbage"), 0o600)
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
