package service

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/respawn/respawn/internal/server/fleet"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// A sandbox's status has three sources: its records in the bucket, what its host has of it, and what
// its entity is doing. Only the first must answer.

// Status returns a sandbox as its host shows it to be.
func (s *Service) Status(ctx context.Context, name string) (sandbox.Sandbox, error) {
	record, err := s.find(ctx, name)
	if err != nil {
		return sandbox.Sandbox{}, err
	}
	agenda := make(chan *wire.Agenda, 1)
	go func() { agenda <- s.agendaOf(ctx, record.Name) }()
	finding := s.Fleet.Survey(ctx, []records.Sandbox{record})[0]
	view, err := s.view(ctx, record, finding)
	if err != nil {
		return sandbox.Sandbox{}, err
	}
	s.nameParents(ctx, []sandbox.Sandbox{view})
	if err := s.checkStillGranted(ctx, record); sandbox.CodeOf(err) != "" {
		view.Warnings = append(view.Warnings, "it has no gateway and can take no turn, as "+err.Error())
	}
	return s.withAgenda(ctx, view, <-agenda), nil
}

// List returns, by name, the sandboxes that have all of the labels, each given as KEY=VALUE.
func (s *Service) List(ctx context.Context, labels []string) ([]sandbox.Sandbox, error) {
	all, err := s.Records(ctx)
	if err != nil {
		return nil, err
	}
	matching := slices.DeleteFunc(all, func(record records.Sandbox) bool { return !hasLabels(record, labels) })
	return s.Views(ctx, matching)
}

func hasLabels(record records.Sandbox, labels []string) bool {
	for _, label := range labels {
		key, wanted, _ := strings.Cut(label, "=")
		if value, isSet := record.Settings.Spec.Labels[key]; !isSet || value != wanted {
			return false
		}
	}
	return true
}

// Views returns sandboxes as their hosts show them to be.
func (s *Service) Views(ctx context.Context, sandboxes []records.Sandbox) ([]sandbox.Sandbox, error) {
	findings := s.Fleet.Survey(ctx, sandboxes)
	views := make([]sandbox.Sandbox, len(sandboxes))
	var group errgroup.Group
	group.SetLimit(16)
	for i, record := range sandboxes {
		group.Go(func() error {
			view, err := s.view(ctx, record, findings[i])
			// Only a busy sandbox can have a request waiting, and a query of every entity would be slow.
			if isBusy(view) {
				view = s.withAgenda(ctx, view, s.agendaOf(ctx, record.Name))
			}
			views[i] = view
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	s.nameParents(ctx, views)
	return views, nil
}

func (s *Service) view(ctx context.Context, record records.Sandbox, finding fleet.Finding) (sandbox.Sandbox, error) {
	warning := finding.Warning
	conversations, err := s.summarizedConversations(ctx, record)
	if sandbox.CodeOf(err) != "" {
		// A damaged conversation does not hide its sandbox.
		warning = err.Error()
	} else if err != nil {
		return sandbox.Sandbox{}, err
	}

	// During an operation the host is between two states, so the record is shown as it is.
	operation := s.operationOf(ctx, record)
	if operation == nil && finding.Observation != nil {
		record, operation = s.reconcile(ctx, record, *finding.Observation)
	}
	view := record.View(conversations)
	terminals := s.terminalsOf(ctx, record, conversations...)
	for i, conversation := range view.Conversations {
		view.Conversations[i] = withTerminal(conversation, terminals)
	}
	view.Operation = operation
	if warning != "" {
		view.Warnings = append(view.Warnings, warning)
	}
	if !isBusy(view) && !slices.ContainsFunc(view.Conversations, isAttached) {
		view.NextIdle = record.Settings.Spec.Idle.Next(view.State, view.ActiveAt)
	}
	return view, nil
}

// summarizedConversations returns with an error those that it could read.
func (s *Service) summarizedConversations(ctx context.Context, record records.Sandbox) ([]records.Conversation, error) {
	box := s.Store.Box(record.ID)
	conversations, err := box.Conversations(ctx)
	for i := range conversations {
		var summaryErr error
		conversations[i], summaryErr = box.Summarized(ctx, conversations[i])
		err = cmp.Or(err, summaryErr)
	}
	return conversations, err
}

// reconcile corrects a record by what its host has. A difference may also be the work of an operation
// that began after the record was read; then it returns the newer record, and that operation.
func (s *Service) reconcile(
	ctx context.Context, record records.Sandbox, observation records.Observation,
) (records.Sandbox, *sandbox.Operation) {
	observed := record.Observed(observation)
	if observed.State == record.State && observed.Current == record.Current {
		return observed, nil
	}
	newer, err := s.Store.Box(record.ID).Record(ctx)
	if err != nil || newer == nil || newer.Stamp == record.Stamp {
		return observed, nil
	}
	return *newer, s.operationOf(ctx, *newer)
}

func isAttached(c sandbox.Conversation) bool { return c.Activity == sandbox.ActivityAttached }

func isBusy(view sandbox.Sandbox) bool {
	isLive := func(conversation sandbox.Conversation) bool { return conversation.Live }
	return view.Operation != nil || slices.ContainsFunc(view.Conversations, isLive)
}

// agendaOf returns nil if the entity does not answer soon.
func (s *Service) agendaOf(ctx context.Context, name string) *wire.Agenda {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	agenda, err := s.Temporal.Agenda(ctx, name)
	if err != nil {
		return nil
	}
	return &agenda
}

// withAgenda adds what only the entity knows: its queue, its timer, and an operation that writes no
// intent, such as a checkpoint.
func (s *Service) withAgenda(ctx context.Context, view sandbox.Sandbox, agenda *wire.Agenda) sandbox.Sandbox {
	if agenda == nil {
		return view
	}
	view.Queue = append(view.Queue, agenda.Queue...)
	for i, conversation := range view.Conversations {
		view.Conversations[i] = withQueuedTurns(conversation, *agenda)
	}
	// The entity puts off an idle stage that has failed.
	if view.NextIdle != nil && agenda.NextIdle != nil && agenda.NextIdle.At.After(view.NextIdle.At) {
		view.NextIdle = agenda.NextIdle
	}
	if view.Operation == nil && agenda.Operation != nil {
		view.Operation = s.describeRunning(ctx, view.Name, *agenda.Operation)
	}
	return view
}

// withQueuedTurns shows a conversation as working from the moment that a prompt is admitted, unless
// someone is attached to it.
func withQueuedTurns(conversation sandbox.Conversation, agenda wire.Agenda) sandbox.Conversation {
	if slices.Contains(agenda.Working, conversation.Name) && conversation.Activity != sandbox.ActivityAttached {
		conversation.Activity = sandbox.ActivityWorking
		conversation.Error = ""
	}
	return conversation
}

// operationOf returns the operation that a record's intent names, or nil if that is no longer running.
func (s *Service) operationOf(ctx context.Context, record records.Sandbox) *sandbox.Operation {
	if record.Intent == nil {
		return nil
	}
	request := sandbox.Queued{RequestID: record.Intent.Request, Name: record.Intent.Operation}
	return s.describeRunning(ctx, record.Name, request)
}

// describeRunning returns nil for a request that has ended. If Temporal cannot say, it counts as running.
func (s *Service) describeRunning(ctx context.Context, name string, request sandbox.Queued) *sandbox.Operation {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	workflowID := wire.Request{Sandbox: name, ID: request.RequestID}.WorkflowID()
	progress, err := s.Temporal.Describe(ctx, workflowID)
	if err == nil && !progress.Running {
		return nil
	}
	return &sandbox.Operation{
		Name:       request.Name,
		Step:       cmp.Or(progress.Step.Label, "Working"),
		Detail:     progress.Detail,
		WorkflowID: workflowID,
		By:         progress.Requester(),
	}
}

// Checkpoints returns a sandbox's checkpoints, oldest first.
func (s *Service) Checkpoints(ctx context.Context, name string) ([]sandbox.Checkpoint, error) {
	record, err := s.find(ctx, name)
	if err != nil {
		return nil, err
	}
	box := s.Store.Box(record.ID)
	all, err := box.Checkpoints(ctx)
	views := []sandbox.Checkpoint{}
	for _, checkpoint := range all {
		views = append(views, checkpoint.Checkpoint)
	}
	nameDroppedTurns(ctx, box, views)
	return views, err
}

// Hosts returns, by name, every host that has had a worker.
func (s *Service) Hosts(ctx context.Context) ([]sandbox.Host, error) { return s.Fleet.Hosts(ctx) }

// Observe tells another worker what this host has of some placements.
func (s *Service) Observe(ctx context.Context, placements []records.Placement) ([]records.Observation, error) {
	return s.Engine.ObserveAll(ctx, placements)
}
