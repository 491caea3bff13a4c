package httpapi

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// SandboxPath names a sandbox.
type SandboxPath struct {
	Sandbox string `path:"sandbox" doc:"The sandbox's name or id"`
}

// ConversationPath names a conversation.
type ConversationPath struct {
	SandboxPath
	Conversation string `path:"conversation" doc:"The conversation's name, such as main"`
}

// TurnPath names a turn.
type TurnPath struct {
	ConversationPath
	Turn int `path:"turn" minimum:"1"`
}

const (
	sandboxRoute      = "/sandboxes/{sandbox}"
	conversationRoute = sandboxRoute + "/conversations/{conversation}"
	plainText         = "text/plain; charset=utf-8"
)

// thread is a conversation with its sandbox's record and part of the bucket.
type thread struct {
	records.Conversation
	record records.Sandbox
	box    store.Box
}

func (s *Server) thread(ctx context.Context, path ConversationPath) (t thread, err error) {
	if t.record, err = s.find(ctx, path.Sandbox); err != nil {
		return t, err
	}
	t.box = s.Host.Store.Box(t.record.ID)
	t.Conversation, err = t.box.Conversation(ctx, sandbox.Ref{Sandbox: t.record.Name, Conversation: path.Conversation})
	return t, err
}

func (s *Server) addReads() {
	handle(s, "GET /info", "The worker's version and its Temporal", func(context.Context, *struct{}) (api.Info, error) { return s.Info, nil })
	handle(s, "GET /checks", "Check the engine, Temporal, the bucket and the guest (doctor)", func(ctx context.Context, _ *struct{}) ([]sandbox.Check, error) {
		return s.Checks(ctx), nil
	})
	handle(s, "GET /hosts", "List hosts", s.hosts)
	handle(s, "GET /status", "List every sandbox (ls)", func(ctx context.Context, in *struct {
		Labels []string `query:"label,explode" doc:"KEY=VALUE"`
	},
	) ([]sandbox.Sandbox, error) {
		return s.list(ctx, in.Labels)
	})
	handle(s, "GET "+sandboxRoute+"/status", "One sandbox", func(ctx context.Context, in *SandboxPath) (sandbox.Sandbox, error) {
		return s.status(ctx, in.Sandbox)
	})
	handle(s, "GET "+sandboxRoute+"/checkpoints", "List checkpoints, oldest first", s.checkpoints)
	handleJSONStream[[]sandbox.Turn](s, "GET "+conversationRoute+"/turns", "A transcript (log)", s.log)
	handleJSONStream[sandbox.Turn](s, "GET "+conversationRoute+"/turns/{turn}", "One turn", s.turn)
	handleStream(s, "GET "+conversationRoute+"/editable", "A thread as text to edit", plainText, s.editable)
	handleStream(s, "GET "+conversationRoute+"/diff", "What a turn changed", "text/x-diff", s.diff)
}

func (s *Server) hosts(ctx context.Context, _ *struct{}) ([]sandbox.Host, error) {
	hosts, err := s.Host.Store.Hosts(ctx)
	views := []sandbox.Host{}
	for _, h := range hosts {
		standing, _ := s.Host.Judge(ctx, h) // without proof, it is not lost
		views = append(views, h.View(time.Now(), standing.Lost))
	}
	slices.SortFunc(views, func(a, b sandbox.Host) int { return cmp.Compare(a.Name, b.Name) })
	return views, err
}

func (s *Server) checkpoints(ctx context.Context, in *SandboxPath) ([]sandbox.Checkpoint, error) {
	record, err := s.find(ctx, in.Sandbox)
	if err != nil {
		return nil, err
	}
	all, err := s.Host.Store.Box(record.ID).Checkpoints(ctx)
	views := []sandbox.Checkpoint{}
	for _, c := range all {
		views = append(views, c.Checkpoint)
	}
	return views, err
}
