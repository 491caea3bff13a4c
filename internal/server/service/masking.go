package service

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/secrets"
	"github.com/respawn/respawn/internal/server/tokens"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/internal/transcript/mask"
	"github.com/respawn/respawn/sandbox"
)

// destination says what text is for, which tells whose secrets to mask in it besides its sandbox's.
// Every field is optional.
type destination struct {
	// conversation may run an agent with a login of its own. With none, every conversation's is masked.
	conversation string
	// anyAgent says that the text may go to an agent which no conversation runs yet.
	anyAgent bool
	// source is the sandbox that the conversation is made from.
	source string
	// spec is that of a sandbox that is about to be made.
	spec *sandbox.Spec
}

// maskTitle masks a title, which goes into Temporal's history as part of a request.
func (s *Service) maskTitle(ctx context.Context, name string, to destination, title string) (string, error) {
	if title == "" {
		return "", nil
	}
	masks, err := s.masksFor(ctx, name, to)
	if err != nil {
		return "", err
	}
	return masks.String(title), nil
}

// masksFor returns the secrets to hide in text for a sandbox, which need not exist yet.
func (s *Service) masksFor(ctx context.Context, name string, to destination) (mask.Set, error) {
	if err := sandbox.ValidateName(name); err != nil {
		return mask.Set{}, err
	}
	record, err := s.findIfAny(ctx, name)
	if err != nil {
		return mask.Set{}, err
	}
	if record == nil && to.spec == nil {
		if record, err = s.awaitCreation(ctx, name); err != nil {
			return mask.Set{}, err
		}
	}

	if tokens.CallerOf(ctx).IsUser() {
		return s.masksForUser(ctx, name, record, to)
	}
	var values []string
	if record != nil {
		if values, err = s.secretsOf(ctx, *record, to.conversation); err != nil {
			return mask.Set{}, err
		}
		if to.anyAgent {
			values = append(values, s.anyLogin(ctx, subjectOf(*record))...)
		}
	}
	announced, err := s.announcedSubjects(ctx, name, record != nil, to)
	if err != nil {
		return mask.Set{}, err
	}
	if record == nil && len(announced) == 0 {
		// Nothing says which secrets the sandbox will get, so all that the worker can list are masked.
		values = append(s.Secrets.AllValues(), s.anyLogin(ctx, newSubject(ctx, name, sandbox.Spec{}))...)
	}
	for _, subject := range announced {
		named, err := s.Secrets.Values(ctx, subject)
		if err != nil {
			return mask.Set{}, err
		}
		values = slices.Concat(values, named, s.anyLogin(ctx, subject))
	}
	return mask.Set{}.With(values...), nil
}

// masksForUser returns the secrets that the caller may read, and no other. The record is that of the sandbox
// with the name, if there is one.
func (s *Service) masksForUser(
	ctx context.Context, name string, record *records.Sandbox, to destination,
) (mask.Set, error) {
	isOwn := record != nil && mayUse(ctx, *record)
	subjects, err := s.announcedSubjects(ctx, name, isOwn, to)
	if err != nil {
		return mask.Set{}, err
	}
	if isOwn {
		subjects = append(subjects, subjectOf(*record))
	} else if len(subjects) == 0 {
		subjects = append(subjects, newSubject(ctx, name, sandbox.Spec{}))
	}
	var masks mask.Set
	for _, subject := range subjects {
		values, err := s.Secrets.GrantedValues(ctx, subject, tokens.CallerOf(ctx).Token.Secrets)
		if err != nil {
			return mask.Set{}, err
		}
		masks = masks.With(values...)
	}
	return masks, nil
}

// findIfAny returns nil for a sandbox that has no record.
func (s *Service) findIfAny(ctx context.Context, nameOrID string) (*records.Sandbox, error) {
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

// awaitCreation returns the record of a sandbox whose creation is admitted, whoever owns it, and nil if none is.
func (s *Service) awaitCreation(ctx context.Context, name string) (*records.Sandbox, error) {
	ctx, cancel := context.WithTimeout(ctx, creationWait)
	defer cancel()
	backoff := pace.Backoff{Longest: 200 * time.Millisecond}
	for {
		entity, err := s.describe(ctx, wire.EntityID(name))
		if err != nil {
			return nil, err
		}
		// The record is read second, so that a creation that ends in between is not missed.
		record, err := s.holderOf(ctx, name)
		if record != nil || err != nil || !entity.Running {
			return record, err
		}
		if backoff.Sleep(ctx) != nil {
			return nil, sandbox.CodeUnavailable.Errorf(
				"sandbox %q is not made yet, so its secrets cannot be masked; try again later", name)
		}
	}
}

// announcedSubjects returns whose secrets a request brings to a sandbox: its new spec's, or its fork's source's.
func (s *Service) announcedSubjects(
	ctx context.Context, name string, exists bool, to destination,
) ([]secrets.Subject, error) {
	var subjects []secrets.Subject
	if to.spec != nil {
		subjects = append(subjects, newSubject(ctx, name, to.spec.WithDefaults()))
	}
	if to.source == "" || to.source == name {
		return subjects, nil
	}
	source, err := s.findIfAny(ctx, to.source)
	if source == nil {
		return subjects, err
	}
	subjects = append(subjects, subjectOf(*source))
	if !exists {
		// The new sandbox gets its source's spec, and a secret command may answer differently for its name.
		subjects = append(subjects, newSubject(ctx, name, subjectOf(*source).Spec))
	}
	return subjects, nil
}

// newSubject is a sandbox that the caller is about to make.
func newSubject(ctx context.Context, name string, spec sandbox.Spec) secrets.Subject {
	return secrets.Subject{Sandbox: name, Owner: tokens.CallerOf(ctx).Owner().String(), Spec: spec}
}

// subjectOf covers the settings that a sandbox runs on and those that are pending.
func subjectOf(record records.Sandbox) secrets.Subject {
	spec := record.Settings.Spec.Merge(record.Wanted().Spec)
	spec.Secrets = append(slices.Clip(spec.Secrets), record.Settings.Spec.Git.TokenSecret)
	return secrets.Subject{Sandbox: record.Name, Owner: record.Owner.String(), Spec: spec.WithDefaults()}
}

// secretsOf returns the values of a sandbox's secrets and of its conversation's own agent's credentials.
func (s *Service) secretsOf(ctx context.Context, record records.Sandbox, conversation string) ([]string, error) {
	var named, logins []string
	var group errgroup.Group
	group.Go(func() (err error) {
		named, err = s.Secrets.Values(ctx, subjectOf(record))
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
func (s *Service) conversationLogins(ctx context.Context, record records.Sandbox, name string) ([]string, error) {
	subject := subjectOf(record)
	if s.Secrets.Command == "" {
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
	return s.Secrets.OtherCredentials(ctx, subject, running...)
}

// conversationsNamed returns one conversation, or all for "".
func (s *Service) conversationsNamed(
	ctx context.Context, r records.Sandbox, name string,
) ([]records.Conversation, error) {
	box := s.Store.Box(r.ID)
	if name == "" {
		return box.Conversations(ctx)
	}
	c, err := box.Conversation(ctx, sandbox.Ref{Sandbox: r.Name, Conversation: name})
	return []records.Conversation{c}, err
}

// anyLogin returns the credentials of every agent that is not the spec's. One that cannot be looked
// up is passed over, since nothing says that the sandbox will ever need it.
func (s *Service) anyLogin(ctx context.Context, subject secrets.Subject) []string {
	logins, _ := s.Secrets.OtherCredentials(ctx, subject, sandbox.BuiltInAgents()...)
	return logins
}
