package httpapi

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/secrets"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/internal/transcript/mask"
	"github.com/respawn/respawn/sandbox"
)

type maskInput struct {
	SandboxPath
	Body api.MaskInput
}

// maskText serves text, such as a title, that a client puts into a request itself.
func (s *Server) maskText(ctx context.Context, in *maskInput) (api.MaskResult, error) {
	if in.Body.Spec != nil {
		if err := in.Body.Spec.Validate(); err != nil {
			return api.MaskResult{}, err
		}
	}
	_, masks, err := s.masksFor(ctx, in.Sandbox, in.Body.Destination)
	if err != nil {
		return api.MaskResult{}, err
	}
	return api.MaskResult{Text: masks.String(in.Body.Text)}, nil
}

// masksFor returns the name of a sandbox, which need not exist yet, and the secrets to hide in text for it.
func (s *Server) masksFor(ctx context.Context, nameOrID string, to api.Destination) (string, mask.Set, error) {
	record, err := s.findIfAny(ctx, nameOrID)
	if err != nil {
		return "", mask.Set{}, err
	}
	name := nameOrID
	if record != nil {
		name = record.Name
	}
	if err := sandbox.ValidateName(name); err != nil {
		return "", mask.Set{}, err
	}
	if record == nil && to.Spec == nil {
		if record, err = s.awaitCreation(ctx, name); err != nil {
			return "", mask.Set{}, err
		}
	}

	var values []string
	if record != nil {
		if values, err = s.secretsOf(ctx, *record, to.Conversation); err != nil {
			return "", mask.Set{}, err
		}
	}
	announced, err := s.announcedSubjects(ctx, name, record != nil, to)
	if err != nil {
		return "", mask.Set{}, err
	}
	if record == nil && len(announced) == 0 {
		values = append(s.Host.Secrets.Offered(), s.anyLogin(ctx, secrets.Subject{Sandbox: name})...)
	}
	for _, subject := range announced {
		named, err := s.Host.Secrets.Values(ctx, subject)
		if err != nil {
			return "", mask.Set{}, err
		}
		values = slices.Concat(values, named, s.anyLogin(ctx, subject))
	}
	return name, mask.Set{}.With(values...), nil
}

// findIfAny returns nil for a sandbox that has no record.
func (s *Server) findIfAny(ctx context.Context, nameOrID string) (*records.Sandbox, error) {
	record, err := s.find(ctx, nameOrID)
	if sandbox.CodeOf(err) == sandbox.CodeNotFound {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &record, nil
}

// creationWait bounds the wait for a creation that was admitted to write its record, which is its first step.
const creationWait = 30 * time.Second

// awaitCreation returns the record of a sandbox whose creation is admitted, and nil if none is.
func (s *Server) awaitCreation(ctx context.Context, name string) (*records.Sandbox, error) {
	ctx, cancel := context.WithTimeout(ctx, creationWait)
	defer cancel()
	again := pace.Backoff{Longest: 200 * time.Millisecond}
	for {
		entity, err := s.Host.Ops.Describe(ctx, wire.EntityID(name))
		if err != nil {
			return nil, sandbox.CodeUnavailable.Errorf("Temporal cannot be reached: %v", err)
		}
		// The record is read second, so that a creation that ends in between is not missed.
		record, err := s.findIfAny(ctx, name)
		if record != nil || err != nil || !entity.Running {
			return record, err
		}
		if again.Sleep(ctx) != nil {
			return nil, sandbox.CodeUnavailable.Errorf(
				"sandbox %q is not made yet, so its secrets cannot be masked; try again later", name)
		}
	}
}

// announcedSubjects returns what the client says of a sandbox's secrets: its spec, or the source of its fork.
func (s *Server) announcedSubjects(
	ctx context.Context, name string, exists bool, to api.Destination,
) ([]secrets.Subject, error) {
	var subjects []secrets.Subject
	if to.Spec != nil {
		subjects = append(subjects, secrets.Subject{Sandbox: name, Spec: to.Spec.WithDefaults()})
	}
	if to.From == "" || to.From == name {
		return subjects, nil
	}
	source, err := s.findIfAny(ctx, to.From)
	if source == nil {
		return subjects, err
	}
	subjects = append(subjects, subjectOf(*source))
	if !exists {
		// The new sandbox gets its source's spec, and a secret command may answer differently for its name.
		subjects = append(subjects, secrets.Subject{Sandbox: name, Spec: subjectOf(*source).Spec})
	}
	return subjects, nil
}

// subjectOf covers the settings that a sandbox runs on and those that are pending.
func subjectOf(record records.Sandbox) secrets.Subject {
	spec := record.Settings.Spec.Merge(record.Wanted().Spec)
	spec.Secrets = append(slices.Clip(spec.Secrets), record.Settings.Spec.Git.TokenSecret)
	return secrets.Subject{Sandbox: record.Name, Spec: spec.WithDefaults()}
}

// secretsOf returns the values of a sandbox's secrets and of its conversation's own agent's credentials.
func (s *Server) secretsOf(ctx context.Context, record records.Sandbox, conversation string) ([]string, error) {
	var named, logins []string
	var group errgroup.Group
	group.Go(func() (err error) {
		named, err = s.Host.Secrets.Values(ctx, subjectOf(record))
		return err
	})
	group.Go(func() (err error) {
		logins, err = s.conversationLogins(ctx, record, conversation)
		return err
	})
	err := group.Wait()
	return slices.Concat(named, logins), err
}

// conversationLogins returns the credentials of the agent that a conversation runs, or for "" that any does.
func (s *Server) conversationLogins(ctx context.Context, record records.Sandbox, name string) ([]string, error) {
	subject := subjectOf(record)
	if s.Host.Secrets.Command == "" {
		// Without a command to run, looking up every login is quicker than a read of the bucket.
		return s.anyLogin(ctx, subject), nil
	}
	conversations, err := s.conversationsNamed(ctx, record, name)
	if sandbox.CodeOf(err) != "" {
		// The conversation is yet to be made, or its record is damaged.
		return s.anyLogin(ctx, subject), nil
	}
	if err != nil {
		return nil, err
	}
	var running []sandbox.AgentName
	for _, c := range conversations {
		agent, _ := c.AgentAndModel(record.Settings.Spec.WithDefaults())
		running = append(running, agent.Name)
	}
	return s.Host.Secrets.OtherLogins(ctx, subject, running...)
}

// conversationsNamed returns one conversation, or all for "".
func (s *Server) conversationsNamed(ctx context.Context, r records.Sandbox, name string) ([]records.Conversation, error) {
	box := s.Host.Store.Box(r.ID)
	if name == "" {
		return box.Conversations(ctx)
	}
	c, err := box.Conversation(ctx, sandbox.Ref{Sandbox: r.Name, Conversation: name})
	return []records.Conversation{c}, err
}

// anyLogin returns the credentials of every agent that is not the spec's. One that cannot be looked
// up is passed over, since nothing says that the sandbox will ever need it.
func (s *Server) anyLogin(ctx context.Context, subject secrets.Subject) []string {
	logins, _ := s.Host.Secrets.OtherLogins(ctx, subject, sandbox.BuiltInAgents()...)
	return logins
}
